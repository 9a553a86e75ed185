#include "store/store.hpp"

namespace berth::store {

Result<std::vector<TemplateRecord>> Store::templates(const std::string& owner,
                                                     const std::string& name) {
  std::vector<TemplateRecord> found;
  TRY(database_.run("SELECT * FROM templates WHERE owner = ? AND name = ? ORDER BY tagged_ms DESC",
                    {owner, name}, [&](Row& row) {
                      found.push_back({row.text(), row.text(), row.text(), row.text(), row.text(),
                                       row.text(), row.real(), row.integer(), row.text(),
                                       row.text(), row.integer().value_or(0)});
                    }));
  return found;
}

Result<> Store::put(const TemplateRecord& tag) {
  return database_.run(
      "INSERT OR REPLACE INTO templates VALUES (?,?,?,?,?,?,?,?,?,?,?)",
      {tag.owner, tag.name, tag.tag, tag.id, tag.build, tag.image, or_null(tag.cpu_cores),
       or_null(tag.memory_mib), tag.start_command, tag.ready_command, tag.tagged_ms});
}

Result<> Store::erase(const TemplateRecord& tag) {
  return database_.run("DELETE FROM templates WHERE owner = ? AND name = ? AND tag = ? AND id = ?",
                       {tag.owner, tag.name, tag.tag, tag.id});
}

}  // namespace berth::store
