#pragma once

#include <string>
#include <string_view>

#include "json/json.hpp"

// The API's things, in words. `outcome` is the API's Outcome.
namespace berth::cli {

// "exited 0", "killed by SIGTERM", "timed out"
std::string summary_of(const json::Object& outcome);

// A line for an ending that the exit code does not explain, or else "". `timeout` is as typed.
std::string explanation_of(const json::Object& outcome, std::string_view timeout);

// "off", "allow example.com 10.0.0.0/8"
std::string summary_of_grant(const json::Object& grant);

}  // namespace berth::cli
