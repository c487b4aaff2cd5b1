// Attaches empty programs to an LSM hook until the kernel takes no more, says so, and holds them until stdin
// ends.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    int hook = argc == 2 ? libbpf_find_vmlinux_btf_id(argv[1], BPF_LSM_MAC) : -1;
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_LSM_MAC,
                .attach_btf_id = (__u32)hook);
    int attached = 0;
    while (bpf_link_create(bpf_prog_load(BPF_PROG_TYPE_LSM, "filler", "GPL", return_zero, 2, &options), 0,
                           BPF_LSM_MAC, NULL) >= 0)
        attached++;
    printf("%d\n", attached);
    fflush(stdout);
    return getchar() != EOF;
}
