sources += files('crc32.c', 'icrc.c', 'icrc_patch.c', 'ip.c', 'mac.c', 'opcode.c', 'time_code.c')
