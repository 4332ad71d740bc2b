//go:build !purego

package kernel

import "syscall"

// allowTiles asks Linux for AMX's registers, which a process may not touch until it has. An old kernel refuses.
func allowTiles() bool {
	const requestPermission, tileData = 0x1023, 18 // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA
	_, _, errno := syscall.RawSyscall(syscall.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
}
