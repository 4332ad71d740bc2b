package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/weights"
)

func TestFetchThenNoNetwork(t *testing.T) {
	for kind, change := range map[string]func(*mock){
		"hub": func(*mock) {},
		"shards": func(m *mock) {
			delete(m.files, weights.FileName)
			m.files[weights.IndexName] = `{"weight_map":{"a":"1.safetensors","b":"2.safetensors","c":"1.safetensors"}}`
			m.files["1.safetensors"], m.files["2.safetensors"] = "one", "two"
		},
	} {
		t.Run(kind, func(t *testing.T) {
			m := newMock(t)
			change(m)
			m.fetch(model)
			for _, name := range []string{model, model + "@main", model + "@" + mockCommit} {
				m.fetchWarm(name)
			}
			if ref, _ := os.ReadFile(m.cachePath("refs", "main")); string(ref) != mockCommit {
				t.Errorf("refs/main holds %q; Python needs the bare commit", ref)
			}
		})
	}
}

func TestPinnedModelNeedsNoNetwork(t *testing.T) {
	m := newMock(t)
	m.pin()
	m.fetch(model)
	m.fetchWarm(model)
	m.fetchWarm(model + "@" + mockCommit)
	if ref, _ := os.ReadFile(m.cachePath("refs", "main")); string(ref) != mockCommit {
		t.Errorf("refs/main holds %q, so Python wouldn't find the model offline", ref)
	}
}

func TestRevisionWithSlashes(t *testing.T) {
	m := newMock(t)
	m.fetch(model + "@refs/pr/1")
	m.fetchWarm(model + "@refs/pr/1")
}

func TestCacheThatTimmFilled(t *testing.T) {
	m := newMock(t)
	m.files = map[string]string{configName: `{"architecture":"vit","pretrained_cfg":{}}`, weights.FileName: tensors}
	m.check(writeNote(m.cachePath("refs", "main"), mockCommit))
	for file, content := range m.files {
		m.check(writeNote(m.cachePath("snapshots", mockCommit, file), content))
	}
	m.fetchWarm(model)
}

func TestMissingPreprocessorIsNotGuessedOffline(t *testing.T) {
	m := newMock(t)
	m.fetch(model)
	m.check(os.Remove(m.cachePath("snapshots", mockCommit, preprocessorName)))
	m.client.Offline = true
	if _, err := m.client.Fetch(t.Context(), model); !errors.Is(err, errOffline) {
		t.Errorf("got %v", err)
	}
	m.client.Offline = false
	m.fetch(model)
	m.wantRanges("")
}

func TestProgress(t *testing.T) {
	m := newMock(t)
	last := map[string][2]int64{}
	m.client.Progress = func(file string, done, total int64) { last[file] = [2]int64{done, total} }
	m.fetch(model)
	if diff := cmp.Diff(map[string][2]int64{configName: {20, 20}, preprocessorName: {2, 2}, weights.FileName: {1e5, 1e5}}, last); diff != "" {
		t.Error(diff)
	}
}

func TestEveryConnectionIsCut(t *testing.T) {
	m := newMock(t)
	m.interfere = func(w http.ResponseWriter, r *http.Request, _ int) bool { sendPart(w, r); return true }
	m.fetch(model)
	m.wantRanges("", "bytes=10000-", "bytes=20000-", "bytes=30000-", "bytes=40000-", "bytes=50000-", "bytes=60000-", "bytes=70000-", "bytes=80000-", "bytes=90000-")
}

func TestServerThatIgnoresRanges(t *testing.T) {
	m := newMock(t)
	m.interfere = func(w http.ResponseWriter, r *http.Request, n int) bool {
		r.Header.Del("Range")
		if n <= maxAttempts {
			sendPart(w, r)
		}
		return n <= maxAttempts
	}
	m.fail(model, "broke off")
	m.fetch(model)
}

func TestCancelledDownloadResumesInTheNextRun(t *testing.T) {
	m := newMock(t)
	m.interfere = stallOnce
	ctx, cancel := context.WithCancel(t.Context())
	m.client.Progress = func(_ string, done, _ int64) {
		if done == 10000 {
			cancel()
		}
	}
	if _, err := m.client.Fetch(ctx, model); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	m.fetch(model)
	m.wantRanges("", "bytes=10000-")
}

func stallOnce(w http.ResponseWriter, r *http.Request, n int) bool {
	if n == 1 {
		sendPart(w, r)
		<-r.Context().Done()
	}
	return n == 1
}

func TestStalls(t *testing.T) {
	for kind, interfere := range map[string]func(http.ResponseWriter, *http.Request, int) bool{
		"in the body": stallOnce,
		"before the headers": func(_ http.ResponseWriter, r *http.Request, n int) bool {
			if n == 1 {
				<-r.Context().Done()
			}
			return n == 1
		},
	} {
		t.Run(kind, func(t *testing.T) {
			m := newMock(t)
			m.interfere, m.client.StallTimeout = interfere, 200*time.Millisecond
			m.fetch(model)
		})
	}
}

func TestBadLeftoversAreReplaced(t *testing.T) {
	for _, leftover := range []string{"garbage", tensors + "too long"} {
		m := newMock(t)
		m.check(writeNote(m.partialPath(), leftover))
		m.fetch(model)
	}
}

func TestBadDownloads(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for cause, c := range map[string]struct {
		answer   http.HandlerFunc
		attempts int
	}{
		"wrong hash":               {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "x"+tensors[1:]) }, 1},
		"text/html":                {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Log in</html>") }, 1},
		"answered 206":             {status(206), 1},
		"HF_TOKEN":                 {status(401), 1},
		"has no model.safetensors": {status(404), 1},
		"429":                      {status(429), maxAttempts},
		"500":                      {status(500), maxAttempts},
		"503":                      {status(503), maxAttempts},
	} {
		t.Run(cause, func(t *testing.T) {
			m := newMock(t)
			m.interfere = func(w http.ResponseWriter, r *http.Request, _ int) bool { c.answer(w, r); return true }
			m.fail(model, cause)
			m.wantRanges(make([]string, c.attempts)...)
			m.setInterference(nil)
			m.fetch(model)
		})
	}
}

func TestBusyServerIsAskedAgain(t *testing.T) {
	m := newMock(t)
	m.interfere = func(w http.ResponseWriter, _ *http.Request, n int) bool {
		if n <= 2 {
			w.WriteHeader([]int{429, 502}[n-1])
		}
		return n <= 2
	}
	m.fetch(model)

	err := statusError(&http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {"7"}}})
	if failure, ok := errors.AsType[*transient](err); !ok || failure.pause != 7*time.Second {
		t.Errorf("Retry-After was ignored: %#v", err)
	}
}

func TestRefusals(t *testing.T) {
	m := newMock(t)
	m.fail("org/other", "the name is wrong")
	m.fail(model+"@v9", "no such revision")
	m.mirror = true
	m.fail(model+"@v9", "404")
	m.client.Token = "expired"
	m.fail(model, "HF_TOKEN")
	m.client.Endpoint = "hub.invalid"
	m.fail(model, "HF_ENDPOINT")
}

func TestNothingClimbsOutOfTheCache(t *testing.T) {
	for cause, change := range map[string]func(*mock){
		"no hash":         func(m *mock) { m.edit = func(h http.Header) { h.Set("ETag", "../../../out") } },
		"no valid commit": func(m *mock) { m.edit = func(h http.Header) { h.Set("X-Repo-Commit", "../../../out") } },
		"own folder": func(m *mock) {
			delete(m.files, weights.FileName)
			m.files[weights.IndexName], m.files["out.safetensors"] = `{"weight_map":{"a":"../../../../out.safetensors"}}`, "x"
		},
	} {
		m := newMock(t)
		outer := m.client.CacheDir
		m.client.CacheDir = filepath.Join(outer, "cache")
		change(m)
		m.fail(model, cause)
		for _, name := range []string{"../model", "org/..", model + "@../../out", model + "@a/../../b", model + "@", "a--b/c"} {
			m.fail(name, "not a hub name")
		}
		if strays, _ := fs.Glob(os.DirFS(outer), "out*"); len(strays) > 0 {
			t.Errorf("%s: wrote %v", cause, strays)
		}
	}
}

func TestMirrorThatDropsTheCommitHeader(t *testing.T) {
	m := newMock(t)
	m.mirror, m.edit = true, func(h http.Header) { h.Del("X-Repo-Commit") }
	m.fail(model, "@COMMIT")
	m.fetch(model + "@" + mockCommit)

	m.client.CacheDir = t.TempDir()
	m.pin()
	m.fetch(model)
}

func TestWithoutAServer(t *testing.T) {
	m := newMock(t)
	m.client.Offline = true
	m.fail(model, "HF_HUB_OFFLINE")
	if m.requests > 0 {
		t.Error("made a request in offline mode")
	}
	m.client.Offline = false
	m.fetch(model)

	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dead.Close()
	m.client.Endpoint = dead.URL
	m.fetch(model)
	m.client.CacheDir = t.TempDir()
	m.fail(model, "gave up after")
}

func TestPinRefusesOtherWeights(t *testing.T) {
	m := newMock(t)
	m.pin()
	m.files[weights.FileName] = "x" + tensors[1:] // the server's headers vouch for these
	m.fail(model, "wrong hash")
	m.fetch(model + "@main")

	m.files[weights.FileName] = tensors
	if runtime.GOOS != "windows" { // without links, only the size tells
		m.fetch(model)
	}
	m.check(os.Truncate(m.cachePath("snapshots", mockCommit, weights.FileName), 5))
	m.fetch(model)
}

func TestPinUsesBlobsOfAnotherCommit(t *testing.T) {
	m := newMock(t)
	m.pin()
	for file, content := range m.files {
		m.check(writeNote(m.cachePath("blobs", m.blob(file).hash), content))
	}
	later := strings.Repeat("f", 40)
	m.check(writeNote(m.cachePath("refs", "main"), later))
	m.client.Offline = true
	m.fetch(model)
	if ref, _ := os.ReadFile(m.cachePath("refs", "main")); string(ref) != later {
		t.Errorf("refs/main was moved to %s", ref)
	}
}

func TestFullDisk(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	m := newMock(t)
	m.check(errors.Join(os.MkdirAll(m.cachePath("blobs"), 0o777), os.Symlink("/dev/full", m.partialPath())))
	m.fail(model, "no space left")
	m.wantRanges("")
	m.fetch(model)
}

// TestMain makes the test binary a process that fetches, when startFetching asks for one.
func TestMain(m *testing.M) {
	cache := os.Getenv("HUB_TEST_CACHE")
	if cache == "" {
		os.Exit(m.Run())
	}
	client := &Client{Endpoint: os.Getenv("HUB_TEST_ENDPOINT"), Token: token, CacheDir: cache}
	client.Progress = func(file string, done, _ int64) {
		if file == weights.FileName && done > 0 {
			fmt.Println(done)
		}
	}
	if _, err := client.Fetch(context.Background(), model); err != nil {
		log.Fatal(err)
	}
}

// startFetching returns a process, and its output, which begins once some of the weights are on the disk.
func (m *mock) startFetching() (*exec.Cmd, io.Reader) {
	process := exec.CommandContext(m.Context(), os.Args[0])
	process.Env = append(os.Environ(), "HUB_TEST_CACHE="+m.client.CacheDir, "HUB_TEST_ENDPOINT="+m.client.Endpoint, "GORACE=atexit_sleep_ms=0")
	process.Stderr = os.Stderr
	progress, err := process.StdoutPipe()
	if err = errors.Join(err, process.Start()); err != nil {
		m.Skip("can't start a process:", err)
	}
	return process, progress
}

func TestAKilledDownloadIsResumedAndNotTrusted(t *testing.T) {
	m := newMock(t)
	m.setInterference(stallOnce)
	process, progress := m.startFetching()
	for done := 0; done < len(tensors)/10; {
		_, err := fmt.Fscan(progress, &done)
		m.check(err)
	}
	m.check(process.Process.Kill())
	_ = process.Wait()
	m.client.Offline = true
	m.fail(model, "not in the cache")
	m.client.Offline = false
	m.fetch(model)
	m.wantRanges("", "bytes=10000-")
}

func TestAHubThatFailsFromTheStartLeavesNothing(t *testing.T) {
	for _, status := range []int{401, 404, 429, 500, 504} {
		m := newMock(t)
		failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		m.client.Endpoint = failing.URL
		m.fail(model, fmt.Sprint(status))
		if failing.Close(); exists(m.cachePath()) {
			t.Errorf("%d left something in the cache", status)
		}
	}
}

func TestProcessesShareOneDownload(t *testing.T) {
	m := newMock(t)
	m.setInterference(func(http.ResponseWriter, *http.Request, int) bool { time.Sleep(300 * time.Millisecond); return false })
	var processes []*exec.Cmd
	for range 3 {
		process, _ := m.startFetching()
		processes = append(processes, process)
	}
	for _, process := range processes {
		m.check(process.Wait())
	}
	m.wantRanges("")
	m.fetch(model)
}

func TestDefaultModelsAreWhatTheirPinsSay(t *testing.T) {
	if os.Getenv("VITSHIELD_TEST_MODELS") != "1" {
		t.Skip("set VITSHIELD_TEST_MODELS=1 to ask the hub")
	}
	client := FromEnv()
	for name, p := range pins {
		for _, file := range []string{configName, preprocessorName, weights.FileName} {
			got, _, err := client.describe(t.Context(), &repository{name: name}, p.commit, file)
			if got != p.files[file] || (err != nil && !errors.Is(err, errNoFile)) {
				t.Errorf("%s %s: the hub has %v (%v), the pin %v", name, file, got, err, p.files[file])
			}
		}
	}
}
