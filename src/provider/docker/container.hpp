#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "provider/docker/survey.hpp"

// What a machine is made of. Its volumes are the machine; a container is one boot of it.
namespace berth::provider::docker {

inline constexpr std::string_view machine_label = "berth.machine";
inline constexpr std::string_view started_label = "berth.started";
inline constexpr std::string_view network_label = "berth.network";

// What a furnished image has for the guest. Only root may enter `locked_folder`.
inline constexpr std::string_view guest_folder = "/.berth";
inline constexpr std::string_view guest_path = "/.berth/berth-guest";
inline constexpr std::string_view locked_folder = "/.berth/locked";
inline constexpr std::string_view hidden_state_path = "/.berth/locked/state";
inline constexpr std::string_view open_state_path = "/.berth/state";

std::string container_name(std::string_view id);
std::string volume_name(std::string_view id, std::string_view folder);

// A machine exists for as long as it has this volume.
std::string state_volume(std::string_view id);

std::vector<std::string> volumes_of(const MachineSpec& machine);

// The body of a request to create the machine's container, and any of its volumes that are missing.
json::Object container_for(const MachineSpec& machine, const std::string& image,
                           const Choices& choices, const Facts& facts);

}  // namespace berth::provider::docker
