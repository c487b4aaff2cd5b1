// Exits with the first byte of its last argument. It has no C library, so thousands can start in a guest.
#ifdef __aarch64__
__asm__(".globl _start\n"
        "_start:\n"
        "ldr x0, [sp]\n"
        "ldr x0, [sp, x0, lsl 3]\n"
        "ldrb w0, [x0]\n"
        "mov x8, 93\n"
        "svc 0\n");
#else
__asm__(".globl _start\n"
        "_start:\n"
        "mov (%rsp), %rax\n"
        "mov (%rsp,%rax,8), %rax\n"
        "movzbl (%rax), %edi\n"
        "mov $60, %eax\n"
        "syscall\n");
#endif
