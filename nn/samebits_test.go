package nn_test

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

// Run with each value of VITSHIELD_KERNEL, and on arm64, this holds them all to one answer.
func TestInt8GivesTheSameBitsOnEveryCPU(t *testing.T) {
	if !kernel.Native(kernel.Int8) {
		t.Skip("the portable path computes the row functions in float64")
	}
	m := testmodel.Load(t, vit.Load, testmodel.Fixture("vit"), nn.Int8)
	tape, size := nn.NewTape(t.Context()), m.Info().Preprocess
	x := tape.Empty(4, size.Height, size.Width, 3)
	for i := range x.Data {
		x.Data[i] = float32(i*i%251) / 256
	}
	logits := m.Forward(tape, tape.Warp(x, nn.Affine{0.875, 0.125, 0, -0.125, 0.875, 0}), nn.Probe{})
	bytes, err := binary.Append(nil, binary.LittleEndian, logits.Data)
	if err != nil {
		t.Fatal(err)
	}
	const want = 0x83e64732
	if got := crc32.ChecksumIEEE(bytes); got != want {
		t.Errorf("the logits %v have the checksum %#x, want %#x", logits.Data, got, want)
	}
}
