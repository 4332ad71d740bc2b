package weights

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var update = flag.Bool("update", false, "rewrite testdata/written.safetensors, for scripts/fixtures/safetensors_files.py to check")

func (v values) tensor(name string, dtype DType) Tensor {
	return Tensor{Name: name, Shape: v.Shape, DType: dtype, Read: func(offset int, dst []float32) error {
		if len(v.Shape) == 2 && (offset%v.Shape[1] != 0 || len(dst)%v.Shape[1] != 0) {
			return errors.New("not whole rows")
		}
		copy(dst, v.Values[offset:])
		return nil
	}}
}

// stage writes tensors to the disk and opens them.
func stage(tb testing.TB, tensors ...Tensor) *Checkpoint {
	tb.Helper()
	var content bytes.Buffer
	dir := tb.TempDir()
	if err := errors.Join(Write(&content, tensors, nil), os.WriteFile(filepath.Join(dir, FileName), content.Bytes(), 0o600)); err != nil {
		tb.Fatal(err)
	}
	c := must(Open(os.DirFS(dir)))
	tb.Cleanup(func() { c.Close() })
	return c
}

func randomMatrix(rows, columns int) values {
	random := rand.New(rand.NewPCG(1, 2))
	v := values{[]int{rows, columns}, make([]float32, rows*columns)}
	for i := range v.Values {
		v.Values[i] = 2*random.Float32() - 1
	}
	return v
}

func TestWritesTheFileThatPythonChecked(t *testing.T) {
	const golden = "testdata/written.safetensors"
	v := pythonValues(t)
	var got bytes.Buffer
	err := Write(&got, []Tensor{
		v["f32"].tensor("int8", Int8), v["f32"].tensor("bf16", BF16), v["f32"].tensor("f16", F16), v["f32"].tensor("f32", F32),
		values{Values: v["scalar"].Values}.tensor("scalar", F32), v["empty"].tensor("empty", F32),
	}, map[string]string{"format": "pt"})
	if err == nil && *update {
		err = os.WriteFile(golden, got.Bytes(), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(must(os.ReadFile(golden)), got.Bytes()); diff != "" {
		t.Error(diff)
	}
}

func TestRoundTripOverSeveralChunks(t *testing.T) {
	want := randomMatrix(190, 771)
	for dtype, margin := range map[DType]float64{F32: 0, BF16: 0x1p-9, F16: 0x1p-12, Int8: 0.501 / 127} {
		got := must(readWhole(stage(t, want.tensor("w", dtype)), "w"))
		for i, v := range want.Values {
			if math.Abs(float64(got.Values[i]-v)) > margin {
				t.Fatalf("%v: element %d is %g, want %g", dtype, i, got.Values[i], v)
			}
		}
	}
}

func TestValuesThatAreNotFiniteSurvive(t *testing.T) {
	want := values{[]int{3}, []float32{math.Float32frombits(0x7fffffff), math.Float32frombits(0x7f800001), float32(math.Inf(-1))}}
	for _, dtype := range []DType{F32, BF16, F16} {
		if diff := cmp.Diff(want, must(readWhole(stage(t, want.tensor("w", dtype)), "w")), cmpopts.EquateNaNs()); diff != "" {
			t.Errorf("%v: %s", dtype, diff)
		}
	}
}

func TestWriteRefuses(t *testing.T) {
	one := func(v float64) values { return values{[]int{1}, []float32{float32(v)}} }
	for cause, tensors := range map[string][]Tensor{
		`"a" is already taken`:       {one(1).tensor("a", F32), one(1).tensor("a", F16)},
		`"a.scale" is already taken`: {one(1).tensor("a", Int8), one(1).tensor("a.scale", F32)},
		"too large for F16":          {one(1e6).tensor("a", F16)},
		"NaN can't be stored":        {one(math.NaN()).tensor("a", Int8)},
		"no rows":                    {values{}.tensor("a", Int8)},
		"negative":                   {values{Shape: []int{-1}}.tensor("a", F32)},
		"unknown type":               {one(1).tensor("a", 9)},
		`"a": unexpected EOF`:        {{Name: "a", Read: func(int, []float32) error { return io.ErrUnexpectedEOF }}},
	} {
		wantError(t, Write(io.Discard, tensors, nil), cause)
	}
}

func TestReadAllocatesNothing(t *testing.T) {
	matrix := randomMatrix(64, 96)
	for dtype := range typeNames {
		c := stage(t, matrix.tensor("w", dtype))
		if n := testing.AllocsPerRun(50, func() { _ = c.Read("w", 0, matrix.Values) }); n > 0 {
			t.Errorf("%v: %g allocations", dtype, n)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	matrix := randomMatrix(64, 768)
	for _, dtype := range []DType{F32, BF16, F16, Int8} {
		b.Run(dtype.String(), func(b *testing.B) {
			c := stage(b, matrix.tensor("w", dtype))
			b.SetBytes(4 * int64(len(matrix.Values)))
			for b.Loop() {
				if err := c.Read("w", 0, matrix.Values); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
