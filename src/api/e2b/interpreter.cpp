#include "api/e2b/booting.hpp"
#include "api/e2b/call.hpp"
#include "http/client.hpp"
#include "interpreter_files.hpp"

// The code interpreter's server is the folder interpreter/, which berthd carries within it, and
// starts in a sandbox when it is first wanted. So it needs nothing of an image but Python.
namespace berth::api::e2b {
namespace {

constexpr std::string_view unpack_and_run = R"(
import json, os, sys, tempfile
folder = tempfile.mkdtemp(prefix=".berth-interpreter-")
for name, digits in json.load(sys.stdin).items():
    with open(os.path.join(folder, name), "wb") as file:
        file.write(bytes.fromhex(digits))
os.execv(sys.executable, [sys.executable, os.path.join(folder, "server.py"), sys.argv[1]])
)";

Async<Result<>> start_server(broker::Sandbox& sandbox) {
  broker::CommandRequest request = login_command(
      sandbox,
      {"python3", "-I", "-c", std::string(unpack_and_run), std::to_string(interpreter_port)});
  request.input = interpreter_files;
  const broker::Access access = CO_TRY(co_await sandbox.open());
  const auto task = begin_awaited(sandbox, access, request);
  CO_TRY(co_await task->started());
  broker::HeadAndTail complaints(2 * kib);
  for (const auto deadline = Clock::now() + broker::guest_patience;;) {
    const broker::Output output = CO_TRY(co_await task->next(deadline));
    for (const auto& [stream, bytes] : output.chunks()) {
      if (stream == wire::Stream::out && bytes.contains("ready")) {
        task->leave_running();
        co_return Result<>{};
      }
      complaints.append(bytes);
    }
    if (output.outcome) {
      co_return fail(Errc::unsupported,
                     "the code interpreter needs Python 3.9 or later in the template, and did not "
                     "start: {}",
                     trim(complaints.kept()));
    }
  }
}

Async<Result<broker::Sandbox::PortConnection>> connect_to_server(Call& call) {
  broker::Sandbox& sandbox = *call.target;
  const auto turn = co_await memory_of(sandbox).starting_interpreter.lock();
  CO_TRY(co_await call.reach());
  if (auto connection = co_await sandbox.connect_to(interpreter_port)) co_return connection;
  CO_TRY(co_await call.reach());
  CO_TRY(co_await start_server(sandbox));
  CO_TRY(co_await call.reach());
  co_return co_await sandbox.connect_to(interpreter_port);
}

}  // namespace

bool is_for_interpreter(const http::Request& request) {
  const std::string_view path = path_of(request);
  return path == "/execute" || path == "/health" || path == "/contexts" ||
         path.starts_with("/contexts/");
}

// The body comes in chunks, and the server is given it whole.
Async<Result<>> serve_interpreter(Call& call) {
  http::Exchange& exchange = call.exchange;
  const std::string body = CO_TRY(co_await exchange.read_body(max_json_body));
  const std::int64_t began_ms = unix_time_ms();
  const auto connection = CO_TRY(co_await connect_to_server(call));
  const auto watch = call.on_cut([&] { connection.stream->abort(); });
  http::Client server(CO_TRY(async::socket_for(connection.stream, connection.on_traffic)));
  const http::Request request{
      exchange.request().method,
      exchange.request().target,
      {{"Host", "localhost"}, {"Content-Type", "application/json"}, {"Connection", "close"}}};
  CO_TRY(co_await server.send(request, body));

  const int status = CO_TRY(co_await server.receive()).status;
  if (status == 204) co_return co_await call.reply_empty();
  const http::Response response{
      status, {{"Content-Type", "application/json"}, {"X-Accel-Buffering", "no"}}};
  CO_TRY(co_await exchange.begin(response, std::nullopt));
  bool has_failed = false;
  for (std::string piece; !(piece = CO_TRY(co_await server.read_some())).empty();) {
    has_failed = has_failed || piece.contains(R"("traceback")");
    CO_TRY(co_await exchange.write(piece));
  }
  const std::string advice = call.target->network().explain_denials(began_ms);
  if (has_failed && !advice.empty()) {
    const json::Object line{
        {"type", "stderr"}, {"text", advice}, {"timestamp", unix_time_ms() * 1'000'000}};
    CO_TRY(co_await exchange.write(json::serialize(line) + "\n"));
  }
  co_return co_await exchange.finish();
}

}  // namespace berth::api::e2b
