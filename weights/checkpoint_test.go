package weights

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

type values struct {
	Shape  []int
	Values []float32
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v, want one with %q", err, part)
		}
	}
}

func pythonValues(t *testing.T) (want map[string]values) {
	t.Helper()
	if err := json.Unmarshal(must(os.ReadFile("testdata/expected.json")), &want); err != nil {
		t.Fatal(err)
	}
	return want
}

func readWhole(c *Checkpoint, name string) (values, error) {
	shape, _ := c.Shape(name)
	v := values{shape, make([]float32, must(countElements(shape)))}
	return v, c.Read(name, 0, v.Values)
}

// file builds a safetensors file from a header and a number of zero bytes.
func file(header string, dataBytes int) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x00", dataBytes)
}

func folder(namesAndContents ...string) fs.FS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(namesAndContents); i += 2 {
		fsys[namesAndContents[i]] = &fstest.MapFile{Data: []byte(namesAndContents[i+1])}
	}
	return fsys
}

func zipped(t *testing.T, fsys fs.FS) fs.FS {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	if err := errors.Join(w.AddFS(fsys), w.Close()); err != nil {
		t.Fatal(err)
	}
	return must(zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len())))
}

func TestReadsWhatPythonWrote(t *testing.T) {
	want := pythonValues(t)
	for kind, fsys := range map[string]fs.FS{
		"one file":      os.DirFS("testdata"),
		"shards":        os.DirFS("testdata/sharded"),
		"zipped shards": zipped(t, os.DirFS("testdata/sharded")),
	} {
		t.Run(kind, func(t *testing.T) {
			c := must(Open(fsys))
			defer c.Close()
			if diff := cmp.Diff([]string{"bf16", "counter", "empty", "f16", "f32", "f64", "int8", "scalar"}, c.Names()); diff != "" {
				t.Error(diff)
			}
			if got := c.Metadata()["format"]; got != "pt" {
				t.Errorf("format %q, want pt", got)
			}
			var readers sync.WaitGroup
			for name, w := range want {
				if shape, _ := c.Shape(name); !cmp.Equal(shape, w.Shape) {
					t.Errorf("%s has shape %v, want %v", name, shape, w.Shape)
				}
				for from := range len(w.Values) + 1 {
					readers.Go(func() {
						got := make([]float32, min(7, len(w.Values)-from))
						if err := c.Read(name, from, got); err != nil || !cmp.Equal(got, w.Values[from:from+len(got)]) {
							t.Errorf("%s from %d: got %v, %v; all are %v", name, from, got, err, w.Values)
						}
					})
				}
			}
			readers.Wait()
		})
	}
}

func TestBadReads(t *testing.T) {
	c := must(Open(os.DirFS("testdata")))
	defer c.Close()
	two := make([]float32, 2)
	wantError(t, c.Read("counter", 0, two[:1]), FileName, "counter", "I64")
	wantError(t, c.Read("absent", 0, two), `no tensor "absent"`)
	wantError(t, c.Read("f32", 14, two), "outside shape")
	wantError(t, c.Read("f32", -1, two), "outside shape")

	bare := must(Open(folder(FileName, file(`{"a":{"dtype":"I8","shape":[2],"data_offsets":[0,2]}}`, 2))))
	wantError(t, bare.Read("a", 0, two), "companion")
}

func TestFileCutAfterOpening(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte(oneTensor), 0o600); err != nil {
		t.Fatal(err)
	}
	c := must(Open(os.DirFS(filepath.Dir(path))))
	defer c.Close()
	if err := os.Truncate(path, int64(len(oneTensor)-1)); err != nil {
		t.Fatal(err)
	}
	wantError(t, c.Read("a", 0, make([]float32, 2)), "EOF")
}

const tensorA = `"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}`

var oneTensor = file("{"+tensorA+"}", 8)

var brokenFiles = []struct{ content, cause string }{
	{"", "empty"},
	{"abc", "cut off"},
	{"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"},
	{"\n<!DOCTYPE html><html></html>", "HTML page"},
	{"PK\x03\x04 and so on", "PyTorch"},
	{"neither one thing nor another", "not a safetensors file"},
	{oneTensor[:20], "cut off"},
	{oneTensor[:len(oneTensor)-1], "cut off"},
	{oneTensor + "x", "follow the last tensor"},
	{"\xff\xff\xff\xff\xff\xff\xff\xff{}", "over the limit"},
	{file("{"+tensorA, 8), "invalid header"},
	{file("{"+tensorA+"}{}", 8), "follows its closing brace"},
	{file("{"+tensorA+","+tensorA+"}", 8), `duplicate key "a"`},
	{file("{"+tensorA+`,"b":{"dtype":"F32","shape":[2],"data_offsets":[4,12]}}`, 12), `"a" and "b" overlap`},
	{file(`{"a":{"dtype":"F32","shape":[2],"data_offsets":[4,12]}}`, 12), "gap"},
	{file(`{"a":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}}`, 8), "don't fit"},
	{file(`{"a":{"dtype":"F32","shape":[2],"data_offsets":[8,0]}}`, 8), "not a range"},
	{file(`{"a":{"dtype":"F32","shape":[-1,-2],"data_offsets":[0,8]}}`, 8), "negative"},
	{file(`{"a":{"dtype":"F32","shape":[65536,65536,65536,65536],"data_offsets":[0,0]}}`, 0), "over the limit"},
	{file(`{"a":{"dtype":"F32","data_offsets":[0,4]}}`, 4), "needs a dtype, a shape"},
	{file(`{"__metadata__":{"n":1}}`, 0), "__metadata__"},
	{file(`{"a":{"dtype":"I8","shape":[2,1],"data_offsets":[4,6]},"a.scale":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}`, 6), "one F32 for each row"},
}

func TestBrokenFilesNameTheirCause(t *testing.T) {
	for _, broken := range brokenFiles {
		_, err := Open(folder(FileName, broken.content))
		wantError(t, err, FileName, broken.cause)
	}
}

func TestBrokenFolders(t *testing.T) {
	index := func(entries string) string { return `{"weight_map":{` + entries + `}}` }
	for _, broken := range []struct {
		fsys  fs.FS
		cause string
	}{
		{folder("pytorch_model.bin", ""), "pytorch_model.bin is a PyTorch pickle"},
		{folder("vit.safetensors", ""), "rename it"},
		{folder(IndexName, "<html>"), "not a valid index"},
		{folder(IndexName, index("")), "no tensors"},
		{folder(IndexName, index(`"a":"../1.safetensors"`)), "own folder"},
		{folder(IndexName, index(`"a":"..\\1.safetensors"`)), "own folder"},
		{folder(IndexName, index(`"a":"1.safetensors"`)), "1.safetensors"},
		{folder(IndexName, index(`"b":"1.safetensors"`), "1.safetensors", oneTensor), `lacks tensor "b"`},
		{folder(IndexName, index(`"a":"1.safetensors","b":"2.safetensors"`), "1.safetensors", oneTensor, "2.safetensors", oneTensor), "also in"},
	} {
		_, err := Open(broken.fsys)
		wantError(t, err, broken.cause)
	}
	if _, err := Open(folder()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder gave %v", err)
	}
}

func TestAnIndexMayHaveAByteOrderMark(t *testing.T) {
	c := must(Open(folder(IndexName, "\ufeff{\r\n"+`"weight_map":{"a":"1.safetensors"}}`, "1.safetensors", oneTensor)))
	if !cmp.Equal(c.Names(), []string{"a"}) {
		t.Errorf("got %v", c.Names())
	}
}

func TestLargeClaimsAreRefusedBeforeAllocating(t *testing.T) {
	for _, content := range []string{
		string(binary.LittleEndian.AppendUint64(nil, maxHeaderBytes)) + "{}",
		string(binary.LittleEndian.AppendUint64(nil, maxHeaderBytes+1)) + "{}",
		file(`{"a":{"dtype":"F32","shape":[32768,32768],"data_offsets":[0,4294967296]}}`, 8),
		file(`{"a":{"dtype":"F32","shape":[32768,32769],"data_offsets":[0,4295098368]}}`, 8),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Open(folder(FileName, content))
		if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%q: error %v after %d bytes", content, err, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func FuzzReadIndex(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/sharded/" + IndexName)))
	f.Add([]byte(`{"weight_map":{"a":"..\u002f1.safetensors"}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		shardOf, _ := ReadIndex(bytes.NewReader(text))
		for _, shard := range shardOf {
			if filepath.Dir(filepath.Join("folder", shard)) != "folder" {
				t.Errorf("%q is outside the checkpoint's folder", shard)
			}
		}
	})
}

func FuzzOpen(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/" + FileName)))
	for _, broken := range brokenFiles {
		f.Add([]byte(broken.content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		c, err := Open(folder(FileName, string(content)))
		if err != nil {
			return
		}
		for name, stored := range c.tensors {
			if decoders[stored.Type] == nil || (stored.Type == "I8" && stored.scales == nil) {
				continue
			}
			if stored.elements > len(content) {
				t.Fatalf("%d bytes passed for %d elements", len(content), stored.elements)
			}
			if _, err := readWhole(c, name); err != nil {
				t.Errorf("the file opened, but: %v", err)
			}
		}
	})
}
