//go:build !race

package kernel

func raceRead(Matrix)  {}
func raceWrite(Matrix) {}
