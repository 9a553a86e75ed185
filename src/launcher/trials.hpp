#pragma once

#include <string>

#include "launcher/ids.hpp"
#include "launcher/seccomp.hpp"

// Each of these does for real, in a throwaway process, one thing that a sandbox needs.
namespace berth::launcher {

Result<> try_namespaces();
Result<> try_id_mapped_mount(const IdScheme& ids, int folder);
Result<> try_seccomp(const SeccompFilter& filter);

// These two need the stage.
Result<> try_mounts(const IdScheme& ids);
Result<> try_overlay(const IdScheme& ids, int folder);

// The likeliest reason why this host would refuse namespaces, as advice.
std::string how_to_allow_namespaces();

}  // namespace berth::launcher
