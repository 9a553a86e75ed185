# cmake -DBUILD=FOLDER -P shell_files.cmake: has the programs write their man pages and completions.
function(write_output path)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE "${BUILD}/share/${path}" "${text}")
endfunction()

write_output(bash-completion/completions/berth "${BUILD}/bin/berth" completion bash)
write_output(zsh/vendor-completions/_berth "${BUILD}/bin/berth" completion zsh)
write_output(fish/vendor_completions.d/berth.fish "${BUILD}/bin/berth" completion fish)
write_output(man/man1/berth.1 "${BUILD}/bin/berth" --manual)

execute_process(COMMAND "${BUILD}/bin/berthd" --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "-" "\\-" help "${help}")
file(WRITE "${BUILD}/share/man/man1/berthd.1" ".TH BERTHD 1
.SH NAME
berthd \\- the broker that makes berth's sandboxes
.SH DESCRIPTION
.nf
${help}.fi
.SH SEE ALSO
.BR berth (1),
and configuration.md in
.IR /usr/share/doc/berth/docs .
")
