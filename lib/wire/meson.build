sources += files('crc32.c', 'icrc.c', 'ip.c', 'opcode.c', 'time_code.c')
