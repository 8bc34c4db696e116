/* The ring's protocol, for Spin: two writers and a collector on a pool of three sub-buffers.
 *
 * It follows shm/ring_writer.cc, shm/pool.cc, shm/view/ring_reader.cc and Collector::work(). Each STEP is one
 * access to shared memory and the private work after it. Three things are coarser, to keep the search short: a
 * writer finds a sub-buffer in one step, in place of the private lists (the find can still be stale when it is
 * used); a header's fields other
 * than `generation` are written in one step and read in one; and so are the frontiers read.
 *
 * Nothing here has a time-out, so a lost wake-up leaves a process asleep for good, and `judge` sees it.
 * Left out: orderings weaker than sequential consistency, sub-buffers of several sizes, the pool's growth,
 * naps, the heartbeat, and the end of a session.
 *
 * One verifier serves all the cases in BUILD. It reads these from its environment: */

byte mode;      /* ON_FULL */
byte budget;    /* BUDGET: 1 full sub-buffer, or 0 as when events outgrow the ring. `overwrite` always keeps 1. */
byte capacity;  /* CAPACITY: how many events fit a sub-buffer, 1 or 2. */
byte events[2]; /* EVENTS_0, EVENTS_1: how many each writer emits. */
byte polls;     /* POLLS: how many of the collector's rounds, any of them, also read what is being written. */
byte focus;     /* FOCUS: see choose_steps(). */
byte flaw;      /* FLAW: a mistake made on purpose, or 0. */

#define OVERWRITE 0
#define DISCARD 1
#define WAIT 2

#define EVERYTHING 0
#define WAKE_UPS 1
#define CONTENTS 2

#define CLAIM_WITHOUT_CAS 1
#define COMMIT_BEFORE_WRITING 2
#define DOORBELL_READ_AFTER_THE_ROUND 3
#define SLEEP_READ_BEFORE_RINGING 4
#define RELEASED_READ_AFTER_THE_CLAIM 5
#define RELEASED_RAISED_BEFORE_FREEING 6
#define COPY_NOT_CHECKED 7
#define SCAN_WITHOUT_HORIZON 8
#define ONLY_THE_DELIVERER_RINGS 9
#define DROP_NOT_COUNTED 10

#define POOL 3
#define NONE POOL

#define FREE 0
#define CLAIMED 1
#define WRITING 2
#define FULL 3
#define WORD(state, stamp) ((stamp) * 4 + (state))
#define STATE(word) ((word) % 4)
#define STAMP(word) ((word) / 4)
#define HOLDS_EVENTS(word) (STATE(word) >= WRITING)
#define EVENT(writer, number) (1 + (writer) * 16 + (number))

mtype = {
  Number, StampDelivery, Deliver, ReadReleased, Survey, Evict, StampClaim, Claim, Ring, ReadSleep, Wake, Wait,
  Drop, SetGeneration, SetHeader, Open, Write, Commit, Finished,
  ReadDoorbell, ReadFrontiers, ReadHorizon, ReadWord, ReadGeneration, ReadHeader, CheckHeader, Copy, CheckCopy,
  Free, RaiseReleased, WakeWriters, SetSleep, Asleep, ClearSleep
};
#define STEP(name) d_step { at == name;

/* Shared memory. The two futex words only grow and are only compared, so each is modelled by whether it has
 * moved since its waiter read it. */
byte word[POOL], generation[POOL], committed[POOL], first_event[POOL], written_by[POOL], data[2 * POOL];
byte stamp, numbered[2];
bool sleep, doorbell_moved, released_moved[2];

mtype step[3]; /* Of the two writers and the collector. */
bool judged;

/* What only the checks know. The sets have a bit for each event. */
byte owner[POOL], committed_set[2], kept_set[2];
byte next[2]; /* The reader has kept each earlier event, or counted it as lost. */

hidden byte k, spare, oldest;
hidden byte joined[64]; /* By step: it follows the one before it with no other process in between. */

/* Only short runs can be searched with every step apart. Longer ones keep one half of the protocol in detail. */
inline choose_steps() {
  if
  :: focus == WAKE_UPS ->
     joined[StampDelivery] = 1; joined[Deliver] = 1; joined[StampClaim] = 1; joined[SetGeneration] = 1;
     joined[SetHeader] = 1; joined[Open] = 1; joined[Write] = 1; joined[Commit] = 1; joined[Number] = 1;
     joined[ReadGeneration] = 1; joined[ReadHeader] = 1; joined[CheckHeader] = 1; joined[Copy] = 1;
     joined[CheckCopy] = 1
  :: focus == CONTENTS ->
     joined[Ring] = 1; joined[ReadSleep] = 1; joined[Wake] = 1; joined[Wait] = 1; joined[ReadReleased] = 1;
     joined[RaiseReleased] = 1; joined[WakeWriters] = 1; joined[SetSleep] = 1; joined[ClearSleep] = 1;
     joined[ReadDoorbell] = 1; joined[StampClaim] = 1; joined[StampDelivery] = 1
  :: else
  fi
}

#define RUN(one_step) do :: atomic { do :: one_step(); if :: !joined[at] -> break :: else fi od; skip } od

#define at step[me]

inline next_event() {
  at = (n == events[me] -> Finished :
        (held == NONE -> ReadReleased :
         (committed[held] == capacity -> Number : (flaw == COMMIT_BEFORE_WRITING -> Commit : Write))))
}

inline after_ringing() {
  at = (held != NONE -> SetGeneration : (mode == WAIT && full_count > 0 -> Wait : Drop));
  full_count = 0
}

inline after_claiming() {
  if
  :: full_count > 0 && (flaw != ONLY_THE_DELIVERER_RINGS || delivered) ->
     at = (flaw == SLEEP_READ_BEFORE_RINGING -> ReadSleep : Ring)
  :: else -> after_ringing()
  fi;
  delivered = false
}

inline writer_step() {
  if
  /* deliver() */
  :: STEP(Number) numbered[me] = n; at = StampDelivery }
  :: STEP(StampDelivery) stamp++; mine = WORD(FULL, stamp); at = Deliver }
  :: STEP(Deliver)
       word[held] = mine; owner[held] = 0; held = NONE;
       delivered = flaw == ONLY_THE_DELIVERER_RINGS;
       at = (mode == WAIT -> ReadReleased : Survey)
     }

  /* claim_sub_buffer() */
  :: STEP(ReadReleased) released_moved[me] = false; at = Survey }
  :: STEP(Survey)
       spare = NONE; oldest = NONE;
       for (k : 0 .. POOL - 1) {
         if
         :: STATE(word[k]) == FREE && (spare == NONE || word[k] > word[spare]) -> spare = k
         :: STATE(word[k]) == FULL ->
            full_count++; oldest = (oldest == NONE || word[k] < word[oldest] -> k : oldest)
         :: else
         fi
       }
       if
       :: mode == OVERWRITE && (full_count > 1 || (full_count > 0 && spare == NONE)) ->
          found = oldest; seen = word[found]; full_count = 0; at = Evict
       :: spare != NONE && (full_count <= budget || mode == OVERWRITE || mine == 0) ->
          found = spare; seen = word[found]; at = StampClaim
       :: else -> after_claiming()
       fi
     }
  :: STEP(Evict)
       word[found] = (word[found] == seen -> WORD(FREE, STAMP(seen)) : word[found]);
       found = 0; seen = 0; at = Survey
     }
  :: STEP(StampClaim) stamp++; claim_stamp = stamp; at = Claim }
  :: STEP(Claim)
       if
       :: word[found] == seen || flaw == CLAIM_WITHOUT_CAS ->
          assert(owner[found] == 0);
          owner[found] = me + 1; held = found; mine = WORD(CLAIMED, claim_stamp); word[held] = mine;
          after_claiming()
       :: else -> full_count = 0; at = Survey
       fi;
       found = 0; seen = 0; claim_stamp = 0
     }

  /* ring_doorbell() */
  :: STEP(Ring)
       doorbell_moved = true;
       at = (flaw == SLEEP_READ_BEFORE_RINGING -> Wake : ReadSleep)
     }
  :: STEP(ReadSleep)
       wake = sleep;
       if
       :: flaw == SLEEP_READ_BEFORE_RINGING -> at = Ring
       :: flaw != SLEEP_READ_BEFORE_RINGING && wake -> at = Wake
       :: else -> after_ringing()
       fi
     }
  :: STEP(Wake) step[2] = (wake && step[2] == Asleep -> ClearSleep : step[2]); wake = false; after_ringing() }

  /* claim_or_wait() and drop() */
  :: STEP(Wait) at = (released_moved[me] && flaw != RELEASED_READ_AFTER_THE_CLAIM -> ReadReleased : Asleep) }
  :: STEP(Drop) n++; numbered[me] = (flaw == DROP_NOT_COUNTED -> numbered[me] : n); next_event() }

  /* open() and write() */
  :: STEP(SetGeneration) generation[held] = STAMP(mine); at = SetHeader }
  :: STEP(SetHeader) committed[held] = 0; first_event[held] = n; written_by[held] = me; at = Open }
  :: STEP(Open) word[held] = WORD(WRITING, STAMP(mine)); next_event() }
  :: STEP(Write)
       data[2 * held + n - first_event[held]] = EVENT(me, n);
       if
       :: flaw == COMMIT_BEFORE_WRITING -> n++; next_event()
       :: else -> at = Commit
       fi
     }
  :: STEP(Commit)
       assert(owner[held] == me + 1);
       committed[held]++; committed_set[me] = committed_set[me] | 1 << n;
       if
       :: flaw == COMMIT_BEFORE_WRITING -> at = Write
       :: else -> n++; next_event()
       fi
     }
  fi
}

proctype writer(byte me) provided (!judged) {
  byte n, held = NONE, mine, full_count, found, seen, claim_stamp;
  bool wake, delivered;
  RUN(writer_step)
}

typedef Piece {
  byte its_word, its_generation, first, by, begin, end;
}

#define STILL_HOLDS (HOLDS_EVENTS(word[i]) && generation[i] == piece[i].its_generation)

inline forget_piece() {
  piece[i].its_word = 0; piece[i].its_generation = 0; piece[i].first = 0; piece[i].by = 0;
  piece[i].begin = 0; piece[i].end = 0
}

inline next_release() {
  at = (to_release != 0 -> Free : (to_raise -> RaiseReleased : SetSleep))
}

/* The oldest piece that is left; or, after the last, the frontiers. */
inline next_piece() {
  i = NONE;
  for (k : 0 .. POOL - 1) {
    i = (piece[k].its_word != 0 && (i == NONE || piece[k].its_generation < piece[i].its_generation) -> k : i)
  }
  if
  :: i != NONE -> at = Copy
  :: else ->
     for (k : 0 .. 1) { next[k] = (frontier[k] > next[k] -> frontier[k] : next[k]); frontier[k] = 0 }
     i = 0; to_raise = mode == WAIT && to_release != 0;
     next_release();
     at = (to_raise && flaw == RELEASED_RAISED_BEFORE_FREEING -> RaiseReleased : at)
  fi
}

inline next_word() {
  i++;
  if
  :: i < POOL -> at = ReadWord
  :: else -> horizon = 0; with_held = false; next_piece()
  fi
}

/* No event is torn, doubled, out of order, or kept after it was counted as lost. */
inline decode_piece() {
  for (k : piece[i].begin .. piece[i].end - 1) {
    assert(copied[k] == EVENT(piece[i].by, piece[i].first + k));
    assert(piece[i].first + k >= next[piece[i].by]);
    kept_set[piece[i].by] = kept_set[piece[i].by] | 1 << (piece[i].first + k);
    next[piece[i].by] = piece[i].first + k + 1
  }
  seen_generation[i] = piece[i].its_generation; seen_events[i] = piece[i].end;
  finished_word[i] = (STATE(piece[i].its_word) == FULL -> piece[i].its_word : 0);
  to_release = to_release | (finished_word[i] != 0 && mode != OVERWRITE -> 1 << i : 0)
}

/* Runs when the collector and writer 1 can do nothing more. Writer 0 dies wherever it is: that is the same as
 * having died just after its last step, so every point of death is covered. A last poll follows. */
inline judge() {
  assert(step[1] == Finished && step[0] != Asleep);
  for (k : 0 .. POOL - 1) {
    /* What a living writer delivered has been read, with no need for a poll. */
    assert(STATE(word[k]) != FULL || (written_by[k] == 0 && step[0] != Finished) || finished_word[k] == word[k])
  }
  judged = true; with_held = true; at = ReadFrontiers
}

inline check_the_accounts() {
  for (k : 0 .. 1) {
    assert(next[k] == events[k] || step[k] != Finished);
    assert(committed_set[k] >> next[k] == 0);
    assert(kept_set[k] == committed_set[k] || mode == OVERWRITE);
    assert(kept_set[k] == (1 << next[k]) - 1 || mode != WAIT)
  }
  for (k : 0 .. POOL - 1) {
    assert(!HOLDS_EVENTS(word[k]) || committed[k] == 0 || (kept_set[written_by[k]] >> first_event[k] & 1))
  }
}

inline collector_step() {
  if
  :: STEP(ReadDoorbell) doorbell_moved = false; at = ReadHorizon }
  :: d_step { at == ReadDoorbell && polls > 0; doorbell_moved = false; polls--; with_held = true; at = ReadFrontiers }

  /* scan() */
  :: STEP(ReadFrontiers) frontier[0] = numbered[0]; frontier[1] = numbered[1]; at = ReadHorizon }
  :: STEP(ReadHorizon) horizon = (flaw == SCAN_WITHOUT_HORIZON -> 255 : stamp); at = ReadWord }
  :: STEP(ReadWord)
       if
       :: HOLDS_EVENTS(word[i]) && word[i] != finished_word[i] && (with_held || STATE(word[i]) == FULL) ->
          piece[i].its_word = word[i]; at = ReadGeneration
       :: else -> next_word()
       fi
     }
  :: STEP(ReadGeneration) piece[i].its_generation = generation[i]; at = ReadHeader }
  :: STEP(ReadHeader)
       piece[i].end = committed[i]; piece[i].first = first_event[i]; piece[i].by = written_by[i];
       at = CheckHeader
     }
  :: STEP(CheckHeader)
       piece[i].begin = (seen_generation[i] == piece[i].its_generation -> seen_events[i] : 0);
       if
       :: piece[i].its_generation > STAMP(piece[i].its_word) || !STILL_HOLDS || piece[i].its_generation > horizon ||
          (piece[i].begin == piece[i].end && STATE(piece[i].its_word) != FULL) -> forget_piece()
       :: else
       fi;
       next_word()
     }

  /* copy() and done() */
  :: STEP(Copy) copied[0] = data[2 * i]; copied[1] = data[2 * i + 1]; at = CheckCopy }
  :: STEP(CheckCopy)
       if
       :: STILL_HOLDS || flaw == COPY_NOT_CHECKED -> decode_piece()
       :: else
       fi;
       forget_piece(); copied[0] = 0; copied[1] = 0;
       next_piece()
     }

  /* release() */
  :: STEP(Free)
       k = (to_release & 1 -> 0 : (to_release & 2 -> 1 : 2));
       word[k] = (word[k] == finished_word[k] -> WORD(FREE, STAMP(word[k])) : word[k]);
       to_release = to_release & ~(1 << k);
       next_release()
     }
  :: STEP(RaiseReleased) released_moved[0] = true; released_moved[1] = true; to_raise = false; at = WakeWriters }
  :: STEP(WakeWriters)
       for (k : 0 .. 1) { step[k] = (step[k] == Asleep -> ReadReleased : step[k]) }
       next_release()
     }

  /* The end of Collector::work() */
  :: STEP(SetSleep)
       if
       :: judged -> check_the_accounts(); at = Finished
       :: else -> sleep = true; at = Wait
       fi
     }
  :: STEP(Wait) at = (doorbell_moved && flaw != DOORBELL_READ_AFTER_THE_ROUND -> ClearSleep : Asleep) }
  :: STEP(ClearSleep) sleep = false; at = ReadDoorbell }
  :: d_step { at == Asleep && (step[1] == Finished || step[1] == Asleep); judge() }
  fi
}

proctype collector(byte me) {
  Piece piece[POOL];
  byte seen_generation[POOL], seen_events[POOL], finished_word[POOL];
  byte frontier[2], copied[2], horizon, to_release, i;
  bool with_held, to_raise;
  RUN(collector_step)
}

init {
  atomic {
    c_code {
      now.mode = atoi(getenv("ON_FULL"));
      now.capacity = atoi(getenv("CAPACITY"));
      now.events[0] = atoi(getenv("EVENTS_0"));
      now.events[1] = atoi(getenv("EVENTS_1"));
      now.polls = atoi(getenv("POLLS"));
      now.budget = atoi(getenv("BUDGET"));
      now.focus = atoi(getenv("FOCUS"));
      now.flaw = atoi(getenv("FLAW"));
    };
    d_step { choose_steps() }
    step[0] = Survey; step[1] = (events[1] > 0 -> Survey : Finished); step[2] = ReadDoorbell;
    run writer(0); run writer(1); run collector(2)
  }
}
