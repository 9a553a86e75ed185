#include "compiler/front_matter.hpp"

#include "compiler/profile_keys.hpp"
#include "fuzz.hpp"

namespace berth::fuzz {

std::vector<std::string> seeds() {
  return {"---\nname: coder\ndescription: Use this: always\nsandbox: native\n---\nText\n",
          "---\n,r-\n---\n",
          R"(---
sandbox:
  adapter: docker
  settings: {cpuCores: 1.5, memoryMib: 512}
  allow: &hosts [example.test, '*.example.test:443']
  env: [TOKEN, CI=1]
  idle: 90s
  repositories:
    - {url: "https://example.test/app.git", credential: TOKEN}
  environment: {context: ., verifyCommand: ./smoke.sh, allow: *hosts}
---
)"};
}

void feed(std::string_view input) {
  const yaml::Parser parser("agent.md");
  const auto read = [&]() -> Result<> {
    const auto matter = TRY(compiler::read_front_matter(parser, input));
    compiler::Draft draft;
    return compiler::read_profile(parser, matter.sandbox, ".", draft);
  }();
  require(read || read.error().message.starts_with("agent.md:"));
}

}  // namespace berth::fuzz
