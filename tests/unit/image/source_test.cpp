#include "image/source.hpp"

#include <memory>

#include "image/images.hpp"
#include "support/temp_folder.hpp"

namespace berth::test {
namespace {

class ImageSource : public testing::Test {
 protected:
  Result<image::Source> read(std::string_view archive) {
    folder.write("input", archive);
    scratch = std::make_unique<TempFolder>();
    return image::read_source(folder.path("input"), scratch->path());
  }

  Strings layers_of(std::string_view archive) {
    Strings layers;
    for (const auto& path : must(read(archive)).layers) layers.push_back(folder.read(path));
    return layers;
  }

  testing::AssertionResult is_refused(std::string_view archive, std::string_view words,
                                      Errc code = Errc::invalid_request) {
    return fails(read(archive), code, words);
  }

  // The archive of a layout with one image.
  static std::string single(const std::string& config, const Strings& blobs) {
    Layout one;
    const auto manifest = one.add_image(config, blobs);
    return one.tar({manifest});
  }

  const std::string lower = tar_of({tar_file("lower", "1")});
  const std::string upper = tar_of({tar_file("upper", "2")});
  Layout layout;
  TempFolder folder;
  std::unique_ptr<TempFolder> scratch;
};

TEST_F(ImageSource, UsesAPlainRootTarWhereItLies) {
  const auto source = must(read(tar_of({tar_file("bin/sh"), tar_file("manifest.json", "{}")})));
  EXPECT_EQ(source.layers, Strings{folder.path("input")});
  EXPECT_EQ(scratch->names(), Strings{});
}

TEST_F(ImageSource, DecompressesArchivesAndLayers) {
  for (const char* method : {"gzip", "zstd", "xz", "bzip2"}) {
    const auto blob = compressed(lower, method);
    ASSERT_LT(blob.size(), lower.size());
    EXPECT_EQ(layers_of(blob), Strings{lower}) << method;
    EXPECT_EQ(layers_of(compressed(single(configuration({lower}), {blob}), method)),
              Strings{lower});
    EXPECT_TRUE(is_refused(blob.substr(0, blob.size() / 2), "cut short")) << method;
  }
}

TEST_F(ImageSource, StopsDecompressingAtTheLimit) {
  const auto blob = compressed(std::string(mib, '\0'), "gzip");
  folder.write("blob", blob);
  const auto file = must(open_at(folder.fd(), "blob", O_RDONLY));
  const auto read_within = [&](std::uint64_t limit) {
    return image::read_decompressed({file.get(), 0, blob.size()}, limit,
                                    [](std::string_view) { return Result<>(); });
  };
  EXPECT_TRUE(succeeds(read_within(mib)));
  EXPECT_TRUE(fails(read_within(mib - 1), Errc::too_large));
}

TEST_F(ImageSource, RefusesWhatIsNoWholeTar) {
  EXPECT_TRUE(is_refused("", "empty"));
  EXPECT_TRUE(is_refused(tar_of({}), "empty"));
  EXPECT_TRUE(is_refused(tar_of({tar_folder("./")}), "empty"));
  EXPECT_TRUE(is_refused("FROM debian\n", "not a tar"));
  EXPECT_TRUE(is_refused(compressed("FROM debian\n", "gzip"), "not a tar"));
  const auto large = tar_of({tar_file("a", std::string(mib, 'x'))});
  EXPECT_TRUE(is_refused(large.substr(0, mib / 2), "cut short"));
  EXPECT_TRUE(is_refused(large.substr(0, tar_block + mib), "cut short"));
  EXPECT_TRUE(succeeds(read(large)));
}

TEST_F(ImageSource, ReadsTheLayersAndSettingsOfALayout) {
  const auto archive =
      single(configuration({lower, upper, ""},
                           R"({"Env":["A=1","B="],"WorkingDir":"/app","User":"node:staff"})"),
             {compressed(lower, "gzip"), upper, ""});
  EXPECT_EQ(layers_of(archive), (Strings{lower, upper, ""}));
  const auto config = must(read(archive)).config;
  EXPECT_EQ(config.env, (Strings{"A=1", "B="}));
  EXPECT_EQ(config.working_directory, "/app");
  EXPECT_EQ(config.user, "node:staff");
}

TEST_F(ImageSource, RefusesSettingsThatNoCommandCouldHave) {
  for (const char* settings : {R"({"Env":["A"]})", R"({"Env":[1]})", R"({"User":"a\u0000"})"}) {
    EXPECT_TRUE(is_refused(single(configuration({}, settings), {}), "malformed")) << settings;
  }
  EXPECT_TRUE(succeeds(read(single(configuration({}, R"({"Env":null})"), {}))));
}

TEST_F(ImageSource, ChoosesThisMachinesImageInANestedIndex) {
  const auto inner = layout.add(index_of({
      descriptor("left out", platform("mips")),
      descriptor("left out", R"(,"annotations":{"vnd.docker.reference.type":"attestation"})"),
      layout.add_image(configuration({upper}), {upper}, platform(image::host_architecture, "v9")),
      layout.add_image(configuration({lower}), {lower}, platform(image::host_architecture)),
  }));
  EXPECT_EQ(layers_of(layout.tar({inner})), Strings{lower});
}

TEST_F(ImageSource, RefusesAnotherArchitecture) {
  const auto fix = "--platform linux/" + std::string(image::host_architecture);
  EXPECT_TRUE(is_refused(layout.tar({descriptor("", platform("mips"))}), fix, Errc::unsupported));
  EXPECT_TRUE(
      is_refused(single(configuration({}, "null", "mips"), {}), "linux/mips", Errc::unsupported));
  EXPECT_TRUE(succeeds(read(single(configuration({}), {}))));
}

TEST_F(ImageSource, RefusesSeveralImagesButNotSeveralTags) {
  const auto one = layout.add_image(configuration({lower}), {lower}, tagged("one"));
  const auto alias = layout.add_image(configuration({lower}), {lower}, tagged("alias"));
  const auto two = layout.add_image(configuration({upper}), {upper}, tagged("two"));
  EXPECT_TRUE(is_refused(layout.tar({one, two}), "several images ('one', 'two')"));
  EXPECT_TRUE(is_refused(layout.tar({}), "no image"));
  EXPECT_EQ(layers_of(layout.tar({one, alias})), Strings{lower});
}

TEST_F(ImageSource, NoticesAnyBlobThatIsChangedOrMissing) {
  const auto manifest =
      layout.add_image(configuration({lower, upper}), {lower, compressed(upper, "gzip")});
  for (std::size_t index = 0; index < layout.members.size(); ++index) {
    const auto name = layout.members[index].name.substr(2);
    Layout spoilt = layout;
    spoilt.members[index].content += ' ';
    EXPECT_TRUE(is_refused(spoilt.tar({manifest}), quote(name) + " is damaged"));
    spoilt.members[index].name = "elsewhere";
    EXPECT_TRUE(is_refused(spoilt.tar({manifest}), "lacks " + quote(name)));
  }
  EXPECT_TRUE(succeeds(read(layout.tar({manifest}))));
}

TEST_F(ImageSource, HoldsLayersToTheirDiffIds) {
  EXPECT_TRUE(is_refused(single(configuration({lower}), {upper}), "is damaged"));
  EXPECT_TRUE(is_refused(single(configuration({lower, upper}), {lower, lower}), "is damaged"));
  EXPECT_TRUE(is_refused(single(configuration({lower}), {lower, upper}), "lists 2 layers"));
  EXPECT_TRUE(is_refused(layout.tar({R"({"digest":"sha256:../x"})"}), "not a SHA-256 digest"));
  EXPECT_TRUE(succeeds(read(single(configuration({lower}), {lower}))));
}

TEST_F(ImageSource, LimitsLayersDocumentsAndManifests) {
  Strings layers(image::max_layers, lower);
  EXPECT_EQ(layers_of(single(configuration(layers), layers)).size(), image::max_layers);
  layers.push_back(lower);
  EXPECT_TRUE(is_refused(single(configuration(layers), layers), "129 layers", Errc::too_large));

  auto padded = configuration({});
  padded.resize(image::Bundle::max_document_size, ' ');
  EXPECT_TRUE(succeeds(read(single(padded, {}))));
  EXPECT_TRUE(is_refused(single(padded + ' ', {}), "over the limit", Errc::too_large));

  auto top = layout.add_image(configuration({}), {});
  for (int depth = 1; depth < 4; ++depth) top = layout.add(index_of({top}));
  EXPECT_TRUE(succeeds(read(layout.tar({top}))));
  top = layout.add(index_of({top}));
  EXPECT_TRUE(is_refused(layout.tar({top}), "4 indexes", Errc::too_large));

  Strings listed(256, layout.add_image(configuration({}), {}));
  EXPECT_TRUE(succeeds(read(layout.tar(listed))));
  listed.push_back(listed.front());
  EXPECT_TRUE(is_refused(layout.tar(listed), "256 manifests", Errc::too_large));
}

TEST_F(ImageSource, ADockerListThatIsTooLongDoesNotPassForARootFileSystem) {
  const std::string padding(image::Bundle::max_document_size, ' ');
  EXPECT_TRUE(is_refused(tar_of({tar_file("manifest.json", R"([{"Layers":[]}])" + padding)}),
                         "over the limit", Errc::too_large));
  EXPECT_TRUE(succeeds(read(tar_of({tar_file("manifest.json", "{}" + padding)}))));
}

TEST_F(ImageSource, AllowsManyMembersOnlyInARootFileSystem) {
  std::string many;
  const auto member = tar_without_end({tar_file("filler")});
  for (std::size_t count = 0; count < image::Bundle::max_image_members; ++count) many += member;
  EXPECT_TRUE(succeeds(read(many + lower)));
  EXPECT_TRUE(is_refused(many + single(configuration({}), {}), "more than", Errc::too_large));
}

TEST_F(ImageSource, ReadsAnOlderDockerArchiveWithLinkedLayers) {
  const auto config = configuration({lower, upper, lower}, R"({"User":"app"})");
  const auto name = hex_of(config) + ".json";
  const auto list = docker_item("app:1", name, {"a/layer.tar", "b/layer.tar", "c/layer.tar"});
  const auto saved = [&](const std::string& stored_config, const std::string& link_target) {
    return tar_of({tar_symlink("a/layer.tar", link_target), tar_file("b/layer.tar", upper),
                   tar_file("c/layer.tar", lower), tar_file(name, stored_config),
                   tar_file("manifest.json", '[' + list + ']')});
  };
  EXPECT_EQ(layers_of(saved(config, "../c/layer.tar")), (Strings{lower, upper, lower}));
  EXPECT_EQ(must(read(saved(config, "../c/layer.tar"))).config.user, "app");
  EXPECT_TRUE(is_refused(saved(config + ' ', "../c/layer.tar"), "is damaged"));
  EXPECT_TRUE(is_refused(saved(config, "layer.tar"), "lacks 'a/layer.tar'"));

  folder.write("on-the-host", lower);
  EXPECT_TRUE(is_refused(saved(config, folder.path("on-the-host")), "lacks 'a/layer.tar'"));
}

TEST_F(ImageSource, ReadsANewerDockerArchiveByItsOwnList) {
  const auto item = [&](const char* tag, const std::string& layer) {
    const auto config = configuration({layer});
    layout.add_image(config, {layer});
    return docker_item(tag, "blobs/sha256/" + hex_of(config), {"blobs/sha256/" + hex_of(layer)});
  };
  const auto saved = [&](const std::string& items) {
    return tar_without_end({tar_file("manifest.json", '[' + items + ']')}) + layout.tar({});
  };
  const auto one = item("one", lower);
  const auto two = item("two", upper);
  EXPECT_EQ(layers_of(saved(one)), Strings{lower});
  EXPECT_TRUE(is_refused(saved(one + ',' + two), "several images ('one', 'two')"));
  EXPECT_TRUE(is_refused(saved(one + ','), "cannot read 'manifest.json'"));
}

TEST_F(ImageSource, DoesNotTakeOtherImageFormatsForARootFileSystem) {
  const auto ancient = tar_of({tar_file("repositories", R"({"app":{}})")});
  const auto skopeo = tar_of({tar_file("version", "Directory Transport Version: 1.1\n")});
  EXPECT_TRUE(is_refused(ancient, "Docker 1.10", Errc::unsupported));
  EXPECT_TRUE(is_refused(skopeo, "`oci:`", Errc::unsupported));
  EXPECT_TRUE(succeeds(read(tar_of({tar_file("repositories", "main"), tar_file("version", "1")}))));
}

}  // namespace
}  // namespace berth::test
