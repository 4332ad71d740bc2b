package main

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestFilesAreUpToDate(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("..", name))
		if err != nil || !bytes.Equal(bytes.ReplaceAll(got, []byte("\r"), nil), want) {
			t.Errorf("%s is out of date (%v): run go generate", name, err)
		}
	}
}

// Each register takes every number in each position.
func TestEncodingsMatchGNUAssembler(t *testing.T) {
	var x86Lines, armLines []string
	for r := range 32 {
		a, b, c := r, (r+11)%32, (r+22)%32
		x86Lines = append(x86Lines, vdpbf16ps(a, b, c), vcvtneps2bf16(a, b), vexVPDPBUSD(a%16, b%16, c%16))
		for name, form := range arm64Forms {
			registers := []int{a, b, c}
			if strings.Contains(form.operands, "[x") {
				registers = []int{a, b % 31, c % 31} // 31 is not an ordinary register
			}
			armLines = append(armLines, arm64(name, registers[:strings.Count(form.operands, "%d")]...))
		}
	}
	for i, base := range x86GPRs[:len(x86Numbers)] {
		tile, stride := i%8, x86GPRs[(i+3)%len(x86Numbers)]
		x86Lines = append(x86Lines, ldtilecfg(base), tilerelease(), tileloadd(tile, base, stride), tilestored(tile, base, stride),
			tdpbf16ps(tile, (i+3)%8, (i+5)%8), tdpbusd(tile, (i+3)%8, (i+5)%8))
	}
	t.Run("amd64", func(t *testing.T) { checkEncodings(t, x86Lines, "x86_64-linux-gnu-as") })
	t.Run("arm64", func(t *testing.T) { checkEncodings(t, armLines, "aarch64-linux-gnu-as", "-march=armv8.2-a+dotprod") })
}

func checkEncodings(t *testing.T, lines []string, assembler string, flags ...string) {
	if _, err := exec.LookPath(assembler); err != nil {
		t.Skip(err)
	}
	var source strings.Builder
	for _, line := range lines {
		_, gnu, _ := strings.Cut(line, "// ")
		source.WriteString(gnu + "\n")
	}
	object := filepath.Join(t.TempDir(), "out.o")
	command := exec.Command(assembler, append(flags, "-o", object)...)
	command.Stdin = strings.NewReader(source.String())
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	want, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines {
		var ok bool
		if want, ok = bytes.CutPrefix(want, encodedBytes(line)); !ok {
			t.Fatalf("%s: want % x", line, want[:min(len(want), 6)])
		}
	}
	if len(want) > 0 {
		t.Errorf("%d bytes are left over", len(want))
	}
}

var hexNumber = regexp.MustCompile(`0x[0-9a-f]+`)

// encodedBytes lays out the numbers in a line, low byte first.
func encodedBytes(line string) (code []byte) {
	for _, text := range hexNumber.FindAllString(line, -1) {
		n, _ := strconv.ParseUint(text, 0, 32)
		for i := range len(text)/2 - 1 {
			code = append(code, byte(n>>(8*i)))
		}
	}
	return code
}
