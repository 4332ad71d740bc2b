package testmodel

import (
	"regexp"
	"runtime"
	"slices"
)

// OddValues are JSON values that a slip of the hand, or malice, could put in any place.
var OddValues = []string{
	"0", "-1", "1", "3", "0.5", "1e-40", "8192", "65536", "2147483647", "9223372036854775807", "1e308", "null", "true", `""`, `"x"`, "[]", "[0,0]", "{}",
}

var jsonScalar = regexp.MustCompile(`(?:[:,\[]\s*)("[^"]*"\s*:?|[-\w.+]+)`)

// valuePlaces returns where each number, text, boolean and null of a JSON file starts and ends.
func valuePlaces(text []byte) (places [][2]int) {
	for at := 0; ; {
		match := jsonScalar.FindSubmatchIndex(text[at:])
		if match == nil {
			return places
		}
		start, end := at+match[2], at+match[3]
		if at = end - 1; text[at] != ':' { // a key's colon leads the next match
			places = append(places, [2]int{start, end})
		}
	}
}

// Spoil returns a JSON file with another value at one of its places, which are counted round and round.
func Spoil(text []byte, place uint, value string) []byte {
	places := valuePlaces(text)
	if len(places) == 0 {
		return text
	}
	p := places[place%uint(len(places))]
	return slices.Concat(text[:p[0]], []byte(value), text[p[1]:])
}

// Allocated returns the bytes that the process allocates while f runs.
func Allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
