# yaml-language-server: $schema=../../../docs/profile.schema.json
adapter: native               # any built-in name; --provider overrides it
workingDirectory: /workspace/app
env: [NPM_TOKEN, GITHUB_TOKEN]
environment:
  context: toolchain          # a folder beside this file
  dockerfile: Dockerfile      # within the context
  verifyCommand: ./smoke.sh   # a script in the context
