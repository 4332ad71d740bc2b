package neuroshield

import (
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

func bytesOf(tb testing.TB, s *Shield) []byte {
	var file bytes.Buffer
	noError(tb, s.Write(&file))
	return file.Bytes()
}

func fileOf(body ...any) []byte {
	file := bytes.NewBuffer(append([]byte(signature), version))
	z := gzip.NewWriter(file)
	_, _ = put(z, body...), z.Close()
	return file.Bytes()
}

func TestSavedShieldIsTheSame(t *testing.T) {
	m, path := testmodel.NewViT(), filepath.Join(t.TempDir(), "a.shield")
	s := fitted(t, m, testOptions())
	noError(t, s.Save(path))
	read, err := Open(path)
	noError(t, err)
	wantClose(t, "masks", s.masks, read.masks, 0)
	wantClose(t, "the name", s.String(), wrapped(t, read, m).Info().Hooks, 0)
	_, err = Open("testdata/reference.json")
	wantError(t, err, "reference.json: not a shield")
}

func TestReadRefusesDamage(t *testing.T) {
	good := bytesOf(t, fitted(t, testmodel.NewViT(), testOptions()))
	for size := 0; size < len(good); size += 23 {
		if _, err := Read(bytes.NewReader(good[:size])); err == nil {
			t.Fatalf("took the first %d of %d bytes", size, len(good))
		}
	}
	flipped, later := slices.Clone(good), slices.Clone(good)
	flipped[len(good)-6]++
	later[len(signature)]++
	model := []byte(`{"layers":2,"tokens":65535}`)
	with := func(masks ...any) []byte { return fileOf(append([]any{uint32(len(model)), model}, masks...)...) }
	one, qkv := masksHeader{0.1, 1}, maskHeader{nn.QKV, 0, 1, 3}
	for text, file := range map[string][]byte{
		"checksum":       flipped,
		"version 2":      later,
		"α is NaN":       with(masksHeader{float32(math.NaN()), 1}),
		"no masks":       with(masksHeader{0.1, 0}),
		"128 MiB":        with(one, maskHeader{nn.QKV, 0, 65535, 65535}),
		"Layer:2":        with(one, maskHeader{nn.QKV, 2, 1, 3}),
		"attn.probs":     with(one, maskHeader{nn.Probs, 0, 1, 3}),
		"repeated":       with(masksHeader{0.1, 2}, qkv, uint64(1), qkv, uint64(1)),
		"past its width": with(one, qkv, uint64(8)),
		"after the last": with(one, qkv, uint64(1), uint8(0)),
	} {
		_, err := Read(bytes.NewReader(file))
		wantError(t, err, text)
	}
}

// FuzzRead changes the bytes both as a whole file and inside the compression, where a checksum would otherwise shelter the parser.
func FuzzRead(f *testing.F) {
	m := testmodel.NewViT()
	file := bytesOf(f, fitted(f, m, testOptions()))
	z, err := gzip.NewReader(bytes.NewReader(file[len(signature)+1:]))
	noError(f, err)
	body, err := io.ReadAll(z)
	noError(f, err)
	f.Add(file)
	f.Add(body)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, fileOf(data)} {
			s, err := Read(bytes.NewReader(file))
			if err != nil {
				continue
			}
			again, err := Read(bytes.NewReader(bytesOf(t, s)))
			noError(t, err)
			wantClose(t, "the name", s.String(), again.String(), 0)
			if shielded, err := s.Wrap(m); err == nil {
				_, _ = nn.Classify(nn.NewTape(t.Context()), shielded, picture(0, 0)) // may fail, but must not panic
			}
		}
	})
}
