/* All the firmware that the emulated PC has: enters Linux at its PVH entry point.
 * Bochs has already loaded the kernel and the initramfs. `run` defines the names in capitals. */
        .code16
rom:    cli
        lgdtl %cs:gdt_pointer - rom
        mov $1, %eax
        mov %eax, %cr0
        ljmpl $8, $protected_mode

        .code32
protected_mode:
        mov $16, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss
        /* Bochs reads a RAM image into consecutive host blocks, but hands blocks to the guest in order of first use. */
        mov $KERNEL_AT, %eax
1:      mov (%eax), %ebx
        add $4096, %eax
        cmp $(INITRAMFS_AT + INITRAMFS_BYTES + 4096), %eax
        jb 1b
        mov $start_info, %ebx
        mov $KERNEL_ENTRY, %eax
        jmp *%eax

        .balign 8
gdt:    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff /* null, flat code, flat data */
start_info:
        .long 0x336ec578, 1, 0, 1 /* magic, version, flags, modules */
        .quad module, command_line, 0, memory_map
        .long 2, 0 /* entries in the map */
module: .quad INITRAMFS_AT, INITRAMFS_BYTES, 0, 0
memory_map: /* start, length, 1 for RAM */
        .quad 0, 0x9f000, 1
        .quad 1 << 20, (MEMORY_MIB - 1) << 20, 1
gdt_pointer:
        .word 23
        .long gdt
command_line:
        .asciz KERNEL_OPTIONS

        .org 0xfff0 /* the reset vector */
        .code16
        jmp rom
        .org 0x10000
