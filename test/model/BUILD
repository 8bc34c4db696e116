genrule(
    name = "verifier",
    testonly = True,
    srcs = ["ring.pml"],
    outs = ["pan"],
    cmd = " && ".join([
        "root=$$PWD",
        "work=$$(mktemp -d)",
        "cd $$work",
        "spin -a $$root/$<",
        # Partial order reduction is unsound with a `provided` clause.
        "gcc -O1 -w -DSAFETY -DNOREDUCE -DNOFAIR -DMEMLIM=1024 pan.c -o $$root/$@",
        "rm -r $$work",
    ]),
    tags = ["no_sanitizers"],
)

# ring.pml explains the settings.
EVERY_STEP = "ON_FULL=WAIT BUDGET=0 CAPACITY=1 EVENTS_0=2 EVENTS_1=1 POLLS=0 FOCUS=EVERYTHING"

WAITING = "ON_FULL=WAIT BUDGET=0 CAPACITY=1 EVENTS_0=2 EVENTS_1=2 POLLS=0 FOCUS=WAKE_UPS"

DISCARDING = "ON_FULL=DISCARD BUDGET=0 CAPACITY=2 EVENTS_0=3 EVENTS_1=1 POLLS=1 FOCUS=CONTENTS"

OVERWRITING = "ON_FULL=OVERWRITE BUDGET=1 CAPACITY=1 EVENTS_0=3 EVENTS_1=1 POLLS=0 FOCUS=CONTENTS"

OVERWRITING_POLLED = "ON_FULL=OVERWRITE BUDGET=1 CAPACITY=2 EVENTS_0=7 EVENTS_1=0 POLLS=2 FOCUS=CONTENTS"

[
    sh_test(
        name = name,
        size = "medium",
        srcs = ["check_model.sh"],
        args = ["$(rootpath pan)", "$(rootpath ring.pml)", expected, "FLAW=" + flaw] + settings.split(" "),
        data = [
            "pan",
            "ring.pml",
        ],
        tags = ["no_sanitizers"],  # None of the product's code runs.
    )
    for name, settings, flaw, expected in [
        ("no_sub_buffer_has_two_owners", EVERY_STEP, "0", "sound"),
        ("no_wake_up_is_lost", WAITING, "0", "sound"),
        ("every_event_is_kept_or_counted", DISCARDING, "0", "sound"),
        ("overwriting_tears_no_event", OVERWRITING, "0", "sound"),
        ("overwriting_tears_no_polled_event", OVERWRITING_POLLED, "0", "sound"),

        # Each mistake must be caught, by the assertion that is meant for it.
        ("catches_a_claim_without_cas", EVERY_STEP, "CLAIM_WITHOUT_CAS", "owner"),
        ("catches_a_late_read_of_the_doorbell", WAITING, "DOORBELL_READ_AFTER_THE_ROUND", "step"),
        ("catches_an_early_read_of_sleep", WAITING, "SLEEP_READ_BEFORE_RINGING", "step"),
        ("catches_a_late_read_of_released", WAITING, "RELEASED_READ_AFTER_THE_CLAIM", "step"),
        ("catches_a_wake_up_before_freeing", WAITING, "RELEASED_RAISED_BEFORE_FREEING", "step"),
        ("catches_relying_on_a_dead_writer_to_ring", WAITING, "ONLY_THE_DELIVERER_RINGS", "step"),
        ("catches_a_commit_before_writing", DISCARDING, "COMMIT_BEFORE_WRITING", "copied"),
        ("catches_an_uncounted_drop", DISCARDING, "DROP_NOT_COUNTED", "events"),
        ("catches_an_unchecked_copy", OVERWRITING, "COPY_NOT_CHECKED", "copied"),
        ("catches_a_scan_without_a_horizon", OVERWRITING, "SCAN_WITHOUT_HORIZON", "next"),
    ]
]
