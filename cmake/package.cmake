# The documentation's and the service's places in an install, and the .deb that scripts/package makes.
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

add_custom_command(OUTPUT share/man/man1/berthd.1
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -P ${CMAKE_CURRENT_LIST_DIR}/shell_files.cmake
  DEPENDS berth berthd ${CMAKE_CURRENT_LIST_DIR}/shell_files.cmake)
add_custom_target(shell_files ALL DEPENDS share/man/man1/berthd.1)
# Those, and the console, which scripts/build makes with Vite.
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION .)

# Nothing enables the service, and its configuration is the operator's to copy into /etc.
install(FILES deploy/systemd/berth.service deploy/systemd/berth-sandboxes.service
  DESTINATION lib/systemd/system)
install(FILES deploy/systemd/berth.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/berth)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The berth maintainers")
set(CPACK_PACKAGE_DESCRIPTION
  "berth runs an agent's commands in an isolated sandbox that starts in
milliseconds, through a command line or an HTTP API.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only a broker that is not root uses it, to map subordinate ids.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "buildah, e2fsprogs, skopeo, uidmap")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "kmod, qemu-system-x86")
include(CPack)
