#include "provider/kubernetes/manifests.hpp"

#include <cmath>

#include "base/accounts.hpp"
#include "crypto/key.hpp"
#include "image/manifests.hpp"
#include "wire/pod.hpp"

namespace berth::provider::kubernetes {
namespace {

using json::Array;
using json::Object;
namespace pod = wire::pod;

constexpr std::string_view disk_volume = "disk";
constexpr std::string_view guest_resolver = "127.0.0.53";
constexpr std::int64_t eviction_grace_seconds = 60;  // For the broker to commit in.
constexpr Settings errand_size{.cpu_cores = 0.5, .memory_mib = 128};
constexpr Milliseconds longest_errand = Seconds(60);

std::string piece_volume(std::size_t index) {
  return format("guest-{}", index);
}

std::string piece_folder(std::size_t index) {
  return format("/.berth-{}", index);
}

Object resources_of(const Settings& settings, const Choices& choices) {
  Object limits;
  Object requests;
  if (settings.cpu_cores) {
    const std::int64_t thousandths = std::llround(*settings.cpu_cores * 1000);
    limits["cpu"] = format("{}m", thousandths);
    requests["cpu"] =
        format("{}m", std::max<std::int64_t>(thousandths * choices.cpu_request_percent / 100, 1));
  }
  if (const auto memory = settings.memory_mib) {
    const std::int64_t share =
        std::max<std::int64_t>(*memory * choices.memory_request_percent / 100, 1);
    limits["memory"] = format("{}Mi", *memory);
    requests["memory"] = format("{}Mi", settings.memory_reserved_mib.value_or(share));
  }
  return {{"limits", limits}, {"requests", requests}};
}

Object container(std::string_view name, const ImageName& image, const Settings& settings,
                 const Choices& choices) {
  return {{"name", name},
          {"image", image.reference},
          {"imagePullPolicy", image.is_on_nodes ? "Never" : "IfNotPresent"},
          {"resources", resources_of(settings, choices)},
          {"terminationMessagePolicy", "FallbackToLogsOnError"},
          {"securityContext", Object{{"allowPrivilegeEscalation", false},
                                     {"readOnlyRootFilesystem", true},
                                     {"capabilities", Object{{"drop", Array{"ALL"}}}}}}};
}

// Makes it put the guest together, and run an errand.
void add_porter(Object& container, const GuestMaps& guest, std::span<const std::string> words) {
  Array command;
  Array mounts;
  for (std::size_t index = 0; index < guest.names.size(); ++index) {
    command.emplace_back(format("{}/{}", piece_folder(index), piece_key));
    if (index == 0) command.emplace_back(pod::guest);
    mounts.push_back(Object{{"name", piece_volume(index)}, {"mountPath", piece_folder(index)}});
  }
  mounts.push_back(Object{{"name", disk_volume}, {"mountPath", pod::volume}});
  command.insert(command.end(), {"--", "--errand"});
  command.insert(command.end(), words.begin(), words.end());
  container["command"] = std::move(command);
  container["volumeMounts"] = std::move(mounts);
}

Array volumes_with(const GuestMaps& guest) {
  Array volumes;
  for (std::size_t index = 0; index < guest.names.size(); ++index) {
    const Object map{{"name", guest.names[index]}, {"defaultMode", 0555}};
    volumes.push_back(Object{{"name", piece_volume(index)}, {"configMap", map}});
  }
  volumes.push_back(Object{{"name", disk_volume}, {"emptyDir", Object{}}});
  return volumes;
}

Object memory_volume(std::string_view name, std::int64_t size_mib) {
  return {{"name", name},
          {"emptyDir", Object{{"medium", "Memory"}, {"sizeLimit", format("{}Mi", size_mib)}}}};
}

Array sandbox_mounts(const MachineSpec& machine) {
  Array mounts;
  const auto add = [&](std::string_view from, std::string_view path, bool is_read_only) {
    mounts.push_back(Object{
        {"name", disk_volume}, {"subPath", from}, {"mountPath", path}, {"readOnly", is_read_only}});
  };
  add("", pod::volume, true);
  add(pod::locked, pod::key, false);
  add("passwd", "/etc/passwd", true);
  add("group", "/etc/group", true);
  for (const auto& [name, is_read_only] : folders_of(machine))
    add(format("{}/state/{}", pod::locked, name), "/" + name, is_read_only);
  mounts.push_back(Object{{"name", "tmp"}, {"mountPath", "/tmp"}});
  mounts.push_back(Object{{"name", "shm"}, {"mountPath", "/dev/shm"}});
  return mounts;
}

Array guest_command(const MachineSpec& machine) {
  Array command;
  command.emplace_back(pod::guest);
  for (const auto& [flag, value] : std::initializer_list<std::pair<const char*, std::string>>{
           {"--id", machine.id},
           {"--secret-digest", crypto::sha256_hex(machine.guest_secret)},
           {"--state-folder", format("{}/state", pod::key)},
           {"--lock", std::string(pod::key)},
           {"--oom-file", "/sys/fs/cgroup/memory.events"},
           {"--oom-file", "/sys/fs/cgroup/memory/memory.oom_control"}}) {
    command.emplace_back(flag);
    command.emplace_back(value);
  }
  return command;
}

Object common_spec(const Choices& choices) {
  Object nodes{{"kubernetes.io/os", "linux"}, {"kubernetes.io/arch", image::host_architecture}};
  for (const auto& [key, value] : choices.node_selector) nodes[key] = value;
  Object resolver;
  resolver["nameservers"].emplace_array().emplace_back(guest_resolver);
  Object security{{"runAsNonRoot", true},
                  {"runAsUser", sandbox_uid},
                  {"runAsGroup", sandbox_uid},
                  {"seccompProfile", Object{{"type", "RuntimeDefault"}}}};
  // For the guest's resolver.
  security["sysctls"].emplace_array().push_back(
      Object{{"name", "net.ipv4.ip_unprivileged_port_start"}, {"value", "0"}});
  Object spec{{"restartPolicy", "Never"},
              {"automountServiceAccountToken", false},
              {"enableServiceLinks", false},
              {"hostname", "sandbox"},
              {"dnsPolicy", "None"},
              {"dnsConfig", resolver},
              {"securityContext", security},
              {"nodeSelector", nodes},
              {"tolerations", choices.tolerations},
              {"imagePullSecrets", choices.pull_secrets}};
  if (!choices.runtime_class.empty()) spec["runtimeClassName"] = choices.runtime_class;
  return spec;
}

Object pod_of(const std::string& name, Object labels, const GuestMaps& guest, Object spec) {
  labels[guest_label] = guest.version;
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata", Object{{"name", name}, {"labels", std::move(labels)}}},
          {"spec", std::move(spec)}};
}

}  // namespace

std::string pod_name(std::string_view machine_id) {
  return format("berth-{}", machine_id);
}

Object sandbox_pod(const MachineSpec& machine, const ImageName& image, const GuestMaps& guest,
                   const Choices& choices) {
  // gVisor must read a program to run it.
  std::vector<std::string> words{"furnish", choices.runtime_class.empty() ? "hidden" : "readable",
                                 "key"};
  for (const auto& [name, is_read_only] : folders_of(machine)) words.push_back("state/" + name);
  Object init = container("furnish", image, machine.settings, choices);
  add_porter(init, guest, words);
  Object main = container(main_container, image, machine.settings, choices);
  main["command"] = guest_command(machine);
  main["volumeMounts"] = sandbox_mounts(machine);
  // An image's own would be made if it were missing, and might be one that its user cannot enter.
  init["workingDir"] = main["workingDir"] = "/";
  // The workload could fill the node's disk through that file.
  main["terminationMessagePath"] = format("{}/last-words", pod::key);

  // Files in memory cannot be reclaimed, so together they must leave room for the guest.
  const std::int64_t memory = machine.settings.memory_mib.value_or(*default_settings.memory_mib);
  Array volumes = volumes_with(guest);
  volumes.push_back(memory_volume("tmp", memory / 2));
  volumes.push_back(memory_volume("shm", memory / 4));

  Object spec = common_spec(choices);
  spec["initContainers"].emplace_array().push_back(std::move(init));
  spec["containers"].emplace_array().push_back(std::move(main));
  spec["volumes"] = std::move(volumes);
  spec["terminationGracePeriodSeconds"] = eviction_grace_seconds;
  return pod_of(pod_name(machine.id), {{role_label, sandbox_role}, {machine_label, machine.id}},
                guest, std::move(spec));
}

Object errand_pod(const Errand& errand, const GuestMaps& guest, const Choices& choices) {
  Object main = container(main_container, errand.image, errand_size, choices);
  add_porter(main, guest, errand.words);
  Object spec = common_spec(choices);
  spec["containers"].emplace_array().push_back(std::move(main));
  spec["volumes"] = volumes_with(guest);
  spec["terminationGracePeriodSeconds"] = own_grace_seconds;
  // In case the broker never comes back for it. The canary's listener outlasts two starts.
  spec["activeDeadlineSeconds"] = ((2 * choices.start_timeout) + longest_errand).count() / 1000;
  return pod_of(errand.name, {{role_label, errand.role}, {errand_label, errand.owner}}, guest,
                std::move(spec));
}

}  // namespace berth::provider::kubernetes
