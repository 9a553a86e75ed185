#pragma once

#include "broker/sandboxes.hpp"

namespace berth::broker {

enum class Reuse : std::uint8_t { ready, nothing_finished };

// The builds that end in an image: environments, images that a user names, and pulls. Each call
// returns the build that is ready or under way for the same thing, or else queues one.
class ImageBuilds {
 public:
  ImageBuilds(Context& context, Images& images, Sandboxes& sandboxes)
      : context_(context), images_(images), sandboxes_(sandboxes) {}

  // Of the profile's environment: for its agent, or as the image `name` unless that is empty. A new
  // build waits for its context.
  Async<Result<Build::Handle>> request(const Caller& caller, const SandboxRequest& profile,
                                       const std::string& name, Reuse reuse);
  // Takes a tar, if it has the build's fingerprint. Of several senders, the first to finish counts.
  Async<Result<>> receive_context(Build::Handle build, const ByteSource& tar);

  Async<Result<Build::Handle>> request_pull(const Caller& caller, const std::string& reference,
                                            const std::string& name, const std::string& provider);

 private:
  struct Job;

  Async<Result<>> make(Build& build, Job& job);
  Async<Result<Images::Image>> find_base(Build& build, const Job& job, const std::string& name);
  Async<Result<store::ImageRecord>> run_builder(Build& build, const Job& job,
                                                std::span<const Images::Image> bases);
  Async<Result<>> verify(Build& build, const Job& job, const store::ImageRecord& image);
  Async<Result<store::ImageRecord>> pull(Build& build, const std::string& reference,
                                         store::ImageRecord image);
  Async<Result<>> publish(Build& build, const store::ImageRecord& image);

  Context& context_;
  Images& images_;
  Sandboxes& sandboxes_;
  std::map<std::string, std::weak_ptr<Job>> jobs_;  // By their builds' ids.
  async::Mutex pulling_bases_;
};

}  // namespace berth::broker
