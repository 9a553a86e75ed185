#include "base/process.hpp"
#include "image/recipe.hpp"
#include "support/tar_builder.hpp"
#include "support/temp_folder.hpp"

namespace berth::image {
namespace {

using test::fails;
using test::must;
using test::succeeds;
using Words = std::vector<std::string>;

constexpr auto busybox = "/bin/busybox";

// Runs the steps of a Dockerfile whose WORKDIR is `out`. The parameter is the shell's program.
class RecipeFiles : public testing::TestWithParam<std::string> {
 protected:
  RecipeFiles() {
    if (GetParam() != busybox) return;
    for (const char* name : {"chmod", "chown", "cp", "gzip", "head", "id", "mkdir", "mktemp", "mv",
                             "od", "readlink", "rm", "sh", "tar"})
      scratch.symlink(name, busybox);
  }

  Result<> build(const std::string& instructions) {
    const Dockerfile file = must(Dockerfile::parse("FROM a\n" + instructions, {}));
    const std::vector<Dockerfile::Base> bases{{"a", {.working_directory = out.path()}}};
    for (Recipe::Step& step : must(recipe_for(file, bases, "", context.path())).steps) {
      if (GetParam() == busybox) {
        step.argv[0] = scratch.path("sh");
        step.env["PATH"] = scratch.path();
      }
      TRY(run(step.argv, forced_path.value_or(step.env.at("PATH"))));
    }
    return {};
  }

  Result<> run(const Words& argv, const std::string& search_path = "/usr/bin:/bin") {
    const auto log = must(open_at(scratch.fd(), "log", O_RDWR | O_CREAT | O_TRUNC, 0600));
    const std::vector fds(3, log.get());
    if (must(wait_for_child(must(spawn(argv, Words{"PATH=" + search_path}, fds)))) == 0) return {};
    return fail(Errc::build_failed, "{}", scratch.read("log"));
  }

  void add_files(const Words& names) {
    for (const std::string& name : names) context.write(name, name);
  }

  void gzip(const std::string& name) {
    must(run(
        {"/bin/sh", "-c", R"(gzip < "$0" > "$0.new" && mv "$0.new" "$0")", context.path(name)}));
  }

  [[nodiscard]] std::string owner_of(const std::string& name) const {
    return format("{}:{}", out.status(name).st_uid, out.status(name).st_gid);
  }

  test::TempFolder context;
  test::TempFolder out;
  test::TempFolder scratch;
  std::optional<std::string> forced_path;
};

TEST_P(RecipeFiles, WorkdirMakesWhatIsMissing) {
  ASSERT_TRUE(succeeds(build("WORKDIR a/b\nWORKDIR ../c d")));
  EXPECT_EQ(out.names("a"), (Words{"b", "c d"}));
  EXPECT_EQ(out.mode("a"), 0755);
  EXPECT_EQ(out.mode("."), 0700);
}

TEST_P(RecipeFiles, AFileGoesIntoAFolderOrTakesTheDestinationsName) {
  context.write("in/f", "new", 0751);
  out.write("folder/other", "");
  out.write("old", "old");
  ASSERT_TRUE(
      succeeds(build(format("COPY in/f a/b/name\nCOPY in/f c/\nCOPY in/f d/.\nCOPY in/f .\n"
                            "COPY in/f folder\nCOPY in/f old\nWORKDIR c\nCOPY in/f {}",
                            out.path("absolute")))));
  for (const char* name : {"a/b/name", "c/f", "d/f", "f", "folder/f", "old", "absolute"}) {
    EXPECT_EQ(out.read(name), "new") << name;
    EXPECT_EQ(out.mode(name), 0751) << name;
  }
  EXPECT_EQ(out.names(), (Words{"a", "absolute", "c", "d", "f", "folder", "old"}));
  EXPECT_EQ(out.status("f").st_mtime, context.status("in/f").st_mtime);
}

TEST_P(RecipeFiles, AFoldersContentsMergeWithWhatIsThere) {
  add_files({"in/.hidden", "in/..dots", "in/both/new", "in/both/same", "in/fresh/f"});
  context.set_mode("in/fresh", 0770);
  context.symlink("in/link", "nowhere");
  out.write("to/both/old", "");
  out.write("to/both/same", "old");
  out.set_mode("to", 01777);
  out.set_mode("to/both", 0711);
  ASSERT_TRUE(succeeds(build("COPY in to\nCOPY . all")));
  EXPECT_EQ(out.names("to"), (Words{"..dots", ".hidden", "both", "fresh", "link"}));
  EXPECT_EQ(out.names("to/both"), (Words{"new", "old", "same"}));
  EXPECT_EQ(out.read("to/both/same"), "in/both/same");
  EXPECT_EQ(must(read_link(out.fd(), "to/link")), "nowhere");
  EXPECT_EQ(out.mode("to"), 01777);
  EXPECT_EQ(out.mode("to/both"), 0711);
  EXPECT_EQ(out.mode("to/fresh"), 0770);
  EXPECT_EQ(out.names("all"), Words{"in"});
  EXPECT_EQ(out.mode("all"), 0755);
}

TEST_P(RecipeFiles, AFolderFollowsALinkInTheWayAndAFileReplacesIt) {
  add_files({"lib/new", "file"});
  out.write("usr/lib/old", "old");
  out.symlink("lib", "usr/lib");
  out.symlink("file", "usr/lib");
  ASSERT_TRUE(succeeds(build("COPY . .")));
  EXPECT_EQ(out.names("usr/lib"), (Words{"new", "old"}));
  EXPECT_EQ(out.read("file"), "file");
}

TEST_P(RecipeFiles, AFileAndAFolderDoNotReplaceEachOther) {
  add_files({"one/x", "two/x/y"});
  EXPECT_TRUE(fails(build("COPY one a\nCOPY two a"), Errc::build_failed, "a/x with a folder"));
  EXPECT_TRUE(fails(build("COPY two b\nCOPY one b"), Errc::build_failed, "b/x with a file"));
  EXPECT_EQ(out.names("b"), Words{"x"});
}

TEST_P(RecipeFiles, WildcardsMatchAsDockersDo) {
  add_files({"a.txt", "b.txt", ".c.txt", "!.txt", "d[0].md", "*.md", "p/x/f", "p/.y/g", "p/h"});
  const std::map<std::string, Words> cases{{"*.txt", {"!.txt", ".c.txt", "a.txt", "b.txt"}},
                                           {"?.txt", {"!.txt", "a.txt", "b.txt"}},
                                           {"[^a].txt", {"!.txt", "b.txt"}},
                                           {"[!a].txt", {"!.txt", "a.txt"}},
                                           {"d[[]0].md", {"d[0].md"}},
                                           {R"('\*.md')", {"*.md"}},
                                           {"p/*/?", {"f", "g"}},
                                           {"p/*", {"f", "g", "h"}},
                                           {"a.txt optional* p/h", {"a.txt", "h"}}};
  for (int number = 0; const auto& [sources, names] : cases) {
    const std::string folder = std::to_string(++number);
    ASSERT_TRUE(succeeds(build(format("COPY ./{} {}/", sources, folder))));
    EXPECT_EQ(out.names(folder), names) << sources;
  }
}

TEST_P(RecipeFiles, SeveralSourcesNeedAFolder) {
  add_files({"a", "b"});
  EXPECT_TRUE(fails(build("COPY a b one"), Errc::build_failed, "must end with a slash"));
  EXPECT_TRUE(fails(build("COPY * two"), Errc::build_failed, "must end with a slash"));
  EXPECT_TRUE(succeeds(build("COPY a* three\nCOPY a b four/")));
}

TEST_P(RecipeFiles, AMissingSourceIsNamed) {
  add_files({"a"});
  EXPECT_TRUE(fails(build("COPY a in/gone ./"), Errc::build_failed, "in/gone is not in the"));
  EXPECT_TRUE(fails(build("COPY gone* ./"), Errc::build_failed, "matches gone*"));
}

TEST_P(RecipeFiles, NamesAreData) {
  const Words names{"$(exit 1)", "-r", "a b", "it's", "line\n", "x;`y`"};
  add_files(names);
  ASSERT_TRUE(succeeds(build(R"json(ENV SPACED="a b"
COPY ["\\$(exit 1)", "-r", "$SPACED", "it\\'s", "line\n", "x;`y`", "-to *;/"]
COPY * matched/)json")));
  EXPECT_EQ(out.names("-to *;"), names);
  EXPECT_EQ(out.names("matched"), names);
}

TEST_P(RecipeFiles, SourcesStayWithinTheContext) {
  add_files({"in/f"});
  scratch.write("outside", "");
  const std::string outside = format("../{}/outside", split_path(scratch.path()).name);
  context.symlink("near", "in/f");
  context.symlink("folder", "in");
  context.symlink("far", outside);
  ASSERT_TRUE(succeeds(build("COPY ../../in/f a\nCOPY /in/f b\nCOPY near ./\nCOPY folder c")));
  for (const char* name : {"a", "b", "near", "c/f"}) EXPECT_EQ(out.read(name), "in/f") << name;
  EXPECT_TRUE(fails(build("COPY " + outside + " d"), Errc::build_failed, "is not in the"));
  EXPECT_TRUE(fails(build("COPY far d"), Errc::build_failed, "far leads out"));
}

TEST_P(RecipeFiles, ChmodAppliesToWhatIsCopiedOnly) {
  add_files({"in/sub/f"});
  out.write("to/sub/old", "");
  out.set_mode("to", 0711);
  context.symlink("in/link", out.path("to/sub/old"));
  ASSERT_TRUE(succeeds(build("ARG M=750\nCOPY --chmod=$M in to\nCOPY --chmod=400 in/sub/f new/")));
  EXPECT_EQ(out.mode("to/sub/f"), 0750);
  EXPECT_EQ(out.mode("to/sub"), 0750);
  EXPECT_EQ(out.mode("to/sub/old"), 0644);
  EXPECT_EQ(out.mode("to"), 0711);
  EXPECT_EQ(out.mode("new/f"), 0400);
  EXPECT_EQ(out.mode("new"), 0755);
  EXPECT_EQ(context.mode("in/sub/f"), 0644);
}

TEST_P(RecipeFiles, ChownAppliesToWhatIsCopiedOrMade) {
  add_files({"in/sub/f"});
  EXPECT_TRUE(fails(build("COPY --chown=no-such-user in x"), Errc::build_failed, "no-such-user"));
  if (::geteuid() != 0) {
    EXPECT_TRUE(fails(build("COPY --chown=7:8 in x"), Errc::build_failed, "not permitted"));
    EXPECT_TRUE(succeeds(build(format("COPY --chown={} in y", owner_of(".")))));
    return;
  }
  must(check(::chown(context.path("in/sub/f").c_str(), 5, 5), "give away a file"));
  context.symlink("in/link", out.path("to/sub/old"));
  context.write("tar", test::tar_of({{.name = "f", .owner = 6}}));
  out.write("to/sub/old", "");
  ASSERT_TRUE(succeeds(
      build("COPY --chown=7:8 in to\nCOPY --chown=9 in/sub/f a/b/\nCOPY --chown=daemon in named\n"
            "ADD tar kept\nADD --chown=7 tar given\n"
            "USER 3:4\nCOPY in plain\nCOPY in/sub/f .\nWORKDIR to/work")));
  const StringMap owners{{"to", "0:0"},         {"to/sub", "7:8"},      {"to/sub/f", "7:8"},
                         {"to/sub/old", "0:0"}, {"to/link", "7:8"},     {"a", "9:9"},
                         {"a/b/f", "9:9"},      {"named/sub", "1:1"},   {"kept/f", "6:6"},
                         {"given/f", "7:7"},    {"plain/sub/f", "0:0"}, {"f", "0:0"},
                         {"to/work", "3:4"}};
  for (const auto& [name, owner] : owners) EXPECT_EQ(owner_of(name), owner) << name;
}

TEST_P(RecipeFiles, AddUnpacksWhatIsAnArchiveByItsContent) {
  const std::string tar =
      test::tar_of({test::tar_folder("./", 0777), test::tar_file("bin/tool", "tool", 0751),
                    test::tar_symlink("link", "bin/tool")});
  context.write("plain", tar);
  context.write("packed", tar);
  context.write("empty.tar.gz", "");
  context.write("text.tar", std::string(2000, 'x'));
  context.write("text.gz", "text");
  gzip("packed");
  gzip("text.gz");
  ASSERT_TRUE(succeeds(build("ADD plain .\nADD packed a\nADD *.* b/\nADD . c\nCOPY plain d")));
  EXPECT_EQ(out.mode("bin/tool"), 0751);
  EXPECT_EQ(out.mode("."), 0700);
  EXPECT_EQ(out.read("a/link"), "tool");
  EXPECT_EQ(out.names("b"), (Words{"empty.tar.gz", "text.gz", "text.tar"}));
  EXPECT_EQ(out.read("c/plain"), tar);
  EXPECT_EQ(out.read("d"), tar);
}

TEST_P(RecipeFiles, AddFailsOnAnArchiveThatIsCutShort) {
  const std::string tar = test::tar_of({test::tar_file("f", std::string(30'000, 'x'))});
  context.write("cut", tar.substr(0, 20'000));
  EXPECT_TRUE(fails(build("ADD cut ."), Errc::build_failed, "tar: "));
  EXPECT_EQ(out.names(), Words{});
}

TEST_P(RecipeFiles, AddNamesTheDecompressorThatItLacks) {
  context.write("archive", "\x28\xB5\x2F\xFD");
  context.write("text", "text");
  const test::TempFolder tools;
  for (const std::string name :
       {"chown", "cp", "head", "id", "mktemp", "mv", "od", "readlink", "rm", "tar"})
    tools.symlink(name, exists(AT_FDCWD, "/bin/" + name) ? "/bin/" + name : "/usr/bin/" + name);
  forced_path = tools.path();
  EXPECT_TRUE(fails(build("ADD archive ."), Errc::build_failed, "install zstd before"));
  EXPECT_TRUE(succeeds(build("ADD text .")));
}

Words shells() {
  if (exists(AT_FDCWD, busybox)) return {"/bin/sh", busybox};
  return {"/bin/sh"};
}

INSTANTIATE_TEST_SUITE_P(Tools, RecipeFiles, testing::ValuesIn(shells()),
                         [](const auto& shell) { return split_path(shell.param).name; });

}  // namespace
}  // namespace berth::image
