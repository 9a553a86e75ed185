#include "provider/vm/qemu.hpp"

#include <utility>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "init/protocol.hpp"

namespace berth::provider::vm {
namespace {

class Words {
 public:
  void add(const char* flag) { argv_.emplace_back(flag); }
  void add(const char* flag, std::string value) {
    add(flag);
    argv_.push_back(std::move(value));
  }

  void add_socket(const char* name, int fd) {
    add("-chardev", format("socket,id={},fd={},server=on,wait=off", name, fd));
  }

  void add_port(std::string_view port, const char* name, int fd) {
    add_socket(name, fd);
    add("-device", format("virtserialport,chardev={},name={}", name, port));
  }

  // A full host is an error in the VM, which can still be saved from, rather than a stop.
  void add_disk(const char* name, int fd, bool is_read_only, bool is_blank) {
    if (!is_blank) add("-add-fd", format("fd={0},set={0}", fd));
    add("-blockdev",
        format("node-name={},read-only={},discard=unmap,{}", name, is_read_only ? "on" : "off",
               is_blank ? "driver=null-co,read-zeroes=on"
                        : format("driver=file,locking=off,filename=/dev/fdset/{}", fd)));
    add("-device", format("virtio-blk-pci,drive={},num-queues=1,werror=report", name));
  }

  std::vector<std::string> take() { return std::move(argv_); }

 private:
  std::vector<std::string> argv_;
};

std::string kernel_options(const Hardware& hardware) {
  std::string options =
      "console=ttyS0 quiet oops=panic panic=-1 reboot=t no_timer_check tsc=reliable "
      "cryptomgr.notests "
      "transparent_hugepage=madvise";
  // An emulated processor does not speculate, and is slowed a great deal by the defences.
  if (!hardware.has_kvm) options += " mitigations=off";
  return options;
}

}  // namespace

std::vector<std::string> command_line(const std::string& id, const Hardware& hardware,
                                      Start start) {
  Words words;
  for (const char* word : {qemu_program, "-nodefaults", "-no-user-config", "-no-reboot"})
    words.add(word);
  words.add("-name", "berth-" + id);
  words.add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
  words.add("-machine", hardware.model + ",smm=off,sata=off,smbus=off,vmport=off");
  // With a thread each, one emulated processor may go on running code that another has patched.
  // Under QEMU 7.2 that hangs about one start in a hundred.
  words.add("-accel", hardware.has_kvm ? "kvm" : "tcg,tb-size=256,thread=single");
  words.add("-cpu", hardware.has_kvm ? "host,-vmx,-svm" : "max,-la57,-svm");
  words.add("-smp", std::to_string(hardware.cpus));
  words.add("-m", std::to_string(hardware.memory_mib));
  words.add("-display", "none");
  words.add("-nic", "none");
  words.add("-serial", "stdio");
  words.add_socket("monitor", monitor_fd);
  words.add("-mon", "monitor,mode=control");

  words.add("-device", "virtio-serial-pci,max_ports=3");
  words.add_port(init::control_port, "control", control_fd);
  words.add_port(init::guest_port, "guest", guest_fd);
  words.add("-device", "virtio-balloon-pci,free-page-reporting=on");
  const bool boots = start == Start::boot;
  words.add_disk("modules", modules_fd, true, false);
  words.add_disk("image", image_fd, true, boots);
  words.add_disk("disk", disk_fd, false, boots);
  words.add_disk("swap", swap_fd, false, boots);

  words.add("-kernel", path_of(kernel_fd));
  if (boots) {
    words.add("-initrd", path_of(source_fd));
    words.add("-append", kernel_options(hardware));
  } else {
    words.add("-incoming", format("fd:{}", int{source_fd}));
    words.add("-S");
  }
  return words.take();
}

std::string newest_model(std::string_view models) {
  constexpr std::string_view mark = "(alias of ";
  for (const std::string_view line : split(models, '\n')) {
    if (!line.starts_with("q35 ") || !line.contains(mark)) continue;
    const std::string_view name = line.substr(line.find(mark) + mark.size());
    return std::string(name.substr(0, name.find(')')));
  }
  return "";
}

}  // namespace berth::provider::vm
