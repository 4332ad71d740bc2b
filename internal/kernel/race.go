//go:build race

package kernel

import (
	"runtime"
	"unsafe"
)

// The race detector cannot see into assembly, so it is told.

func raceRead(m Matrix)  { eachRange(m, runtime.RaceReadRange) }
func raceWrite(m Matrix) { eachRange(m, runtime.RaceWriteRange) }

func eachRange(m Matrix, touch func(unsafe.Pointer, int)) {
	if m.empty() {
		return
	}
	for i := range m.Rows {
		touch(unsafe.Pointer(&m.Row(i)[0]), wordBytes*m.Cols)
	}
}
