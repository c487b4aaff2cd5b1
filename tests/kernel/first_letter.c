// Exits with the first byte of its last argument. It has no C library, so thousands can start in a guest.
__asm__(".globl _start\n"
        "_start:\n"
        "mov (%rsp), %rax\n"
        "mov (%rsp,%rax,8), %rax\n"
        "movzbl (%rax), %edi\n"
        "mov $60, %eax\n"
        "syscall\n");
