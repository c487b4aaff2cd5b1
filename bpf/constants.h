// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Kernel constants that the headers a BPF program can include do not carry.
#pragma once

#define S_IFMT 0170000
#define S_IFLNK 0120000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFCHR 0020000

#define MAY_READ 0x4
#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define FMODE_OPENED 0x80000
#define OPENED_FOR_EXEC 0x20 // __FMODE_EXEC, in f_flags.

#define ATTR_MODE (1 << 0)
#define ATTR_UID (1 << 1)
#define ATTR_GID (1 << 2)
#define ATTR_SIZE (1 << 3)
#define ATTR_ATIME (1 << 4)
#define ATTR_MTIME (1 << 5)

#define DCACHE_CANT_MOUNT (1 << 8)
#define S_CASEFOLD (1 << 15)
#define SB_KERNMOUNT (1 << 22)
#define MNT_NOSUID 0x01
#define MNT_INTERNAL 0x4000
#define MNT_NS_INTERNAL ((struct mnt_namespace *)-EINVAL)
#define DEVICE_MINOR_BITS 20

#define PROT_EXEC 0x4
#define MAP_PRIVATE 0x2
#define MAP_TYPE 0xf
#define SIGKILL 9
#define SIGCHLD 17
#define SIGCONT 18
#define SIGSTOP 19
#define SIGURG 23
#define SIGWINCH 28
#define SIG_IGN ((void *)1)
#define CAP_OPT_NOAUDIT (1 << 1)
#define PTRACE_MODE_NOAUDIT 0x04

#define AF_UNSPEC 0
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_IP 0
#define IPPROTO_ICMP 1
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_IPV6 41
#define IPPROTO_ICMPV6 58
#define IPPROTO_MPTCP 262
#define IP_OPTIONS 4
#define IP_RETOPTS 7
#define IPV6_2292RTHDR 5
#define IPV6_2292PKTOPTIONS 6
#define IPV6_FLOWLABEL_MGR 32
#define IPV6_RTHDR 57
#define LOOPBACK_IFINDEX 1
#define NETLINK_ROUTE 0
#define NETLINK_SOCK_DIAG 4
