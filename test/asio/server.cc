// server CONNECTIONS REQUESTS: a server of coroutines on three threads, with two more for its database, and
// its own clients on loopback. For each span it prints, as CSV: the name, the request's number and command,
// and the nanoseconds that it measured just inside and just outside the span.

// Boost 1.74 detects coroutines only in gcc, and lacks an include.
#define BOOST_ASIO_HAS_CO_AWAIT 1
#define BOOST_ASIO_HAS_STD_COROUTINE 1
#include <utility>
// The rest must come after that.
#include <shmtrace/shmtrace.h>

#include <array>
#include <atomic>
#include <boost/asio.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace asio = boost::asio;
using asio::use_awaitable;
using asio::ip::tcp;

namespace {

std::atomic<int> requests;
std::mutex table_lock;
void* volatile log_entry;

long long now() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

/// Prints a span's line. It must be made before the span begins, and destroyed after it ends.
struct Stopwatch {
  const char* name;
  int n;
  const char* cmd;
  long long outer = now();
  long long inner = 0;

  void toggle() { inner = now() - inner; }
  ~Stopwatch() { std::printf("%s,%d,%s,%lld,%lld\n", name, n, cmd, inner, now() - outer); }
};

[[gnu::noinline]] void append_to_log() { log_entry = std::malloc(1000); }

asio::awaitable<void> query(int fd, int n) {
  SHMTRACE_SCOPE("db:query", n);
  SHMTRACE_FLOW("http:step", fd);
  const std::lock_guard hold(table_lock);
  append_to_log();
  std::this_thread::sleep_for(std::chrono::microseconds(n % 1000 == 7 ? 20'000 : 50));
  co_return;
}

asio::awaitable<void> handle(asio::thread_pool& database, int fd, int n, const char* cmd) {
  Stopwatch watch{"app:handle", n, cmd};
  SHMTRACE_SCOPE("app:handle", n, cmd);
  watch.toggle();
  if (cmd[0] == 'S') {
    co_await asio::co_spawn(database, query(fd, n), use_awaitable);
  } else if (cmd[0] == 'W') {
    asio::steady_timer timer(co_await asio::this_coro::executor,
                             std::chrono::microseconds(500 + n % 7 * 300));
    co_await timer.async_wait(use_awaitable);
  }
  watch.toggle();
}

// A request's id is its socket, which the next request uses again.
asio::awaitable<void> serve(tcp::socket socket, asio::thread_pool& database) {
  const int fd = socket.native_handle();
  for (char byte = 0;;) {
    co_await asio::async_read(socket, asio::buffer(&byte, 1), use_awaitable);
    const int n = requests++;
    const char* cmd = byte == 'S' ? "SET" : byte == 'W' ? "WAIT" : "GET";
    Stopwatch watch{"http:request", n, cmd};
    SHMTRACE_ASYNC_BEGIN("http:request", fd, n, cmd);
    watch.toggle();
    co_await handle(database, fd, n, cmd);
    co_await asio::async_write(socket, asio::buffer(&byte, 1), use_awaitable);
    watch.toggle();
    SHMTRACE_ASYNC_END("http:request", fd, SHMTRACE_FIELD(status, n % 10 == 0 ? 500 : 200));
  }
}

void ask(const tcp::endpoint& server, int connections, int rounds) {
  asio::io_context io;
  std::vector<tcp::socket> sockets;
  for (int i = 0; i < connections; ++i) sockets.emplace_back(io).connect(server);
  for (int round = 0, count = 0; round < rounds; ++round, ++count) {
    for (tcp::socket& socket : sockets) asio::write(socket, asio::buffer(&"GGSGW"[count++ % 5], 1));
    for (char byte = 0; tcp::socket & socket : sockets) asio::read(socket, asio::buffer(&byte, 1));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int connections = std::stoi(argv[1]);
  asio::io_context io;
  asio::thread_pool database(2);
  tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
  std::thread clients(ask, acceptor.local_endpoint(), connections, std::stoi(argv[2]) / connections);
  for (int i = 0; i < connections; ++i)
    asio::co_spawn(io, serve(acceptor.accept(), database), asio::detached);
  std::array<std::thread, 3> workers;
  for (std::thread& worker : workers) worker = std::thread([&] { io.run(); });
  clients.join();
  for (std::thread& worker : workers) worker.join();
  database.join();
}
