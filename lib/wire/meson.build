sources += files('icrc.c', 'opcode.c', 'time_code.c')
