#pragma once

#include <span>
#include <string_view>

#include "store/sqlite.hpp"

namespace berth::store {

// The schema, as the steps that lead to it. A database's version is how many it has taken.
std::span<const std::string_view> schema_migrations();

// Takes the missing steps, all or none. Refuses a database from a newer berth.
Result<> migrate(Database& database, std::span<const std::string_view> migrations);

}  // namespace berth::store
