sources += files('icrc.c', 'ip.c', 'opcode.c', 'time_code.c')
