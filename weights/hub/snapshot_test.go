package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vitshield/vitshield/weights"
)

// cache stores files under a commit, and makes that the cached main.
func (m *mock) cache(commit string, files ...string) {
	m.check(writeNote(m.cachePath("refs", "main"), commit))
	for _, file := range files {
		m.check(writeNote(m.cachePath("snapshots", commit, file), m.files[file]))
	}
}

func TestOnlyTheHubsOwn404IsRecorded(t *testing.T) {
	for _, mirror := range []bool{false, true} {
		m := newMock(t)
		m.mirror = mirror
		m.fetch(model)
		if recorded := exists(m.cachePath(".no_exist", mockCommit, processorName)); recorded == mirror {
			t.Errorf("mirror %v: recorded %v", mirror, recorded)
		}
		m.client.Endpoint = "nowhere"
		m.fetch(model) // the cache serves without an answer
	}
}

func TestAWrongRecordOfAbsenceIsRemoved(t *testing.T) {
	m := newMock(t)
	m.cache(mockCommit, configName, weights.FileName)
	record := m.cachePath(".no_exist", mockCommit, preprocessorName)
	m.check(writeNote(record, ""))
	m.fetch(model)
	if exists(record) {
		t.Error("the record is still there")
	}
}

func TestFilesThatAnOlderCacheNeverAskedForAreFetched(t *testing.T) {
	m := newMock(t)
	m.cache(mockCommit, configName, preprocessorName, weights.FileName)
	m.files[processorName] = `{"image_processor":{}}`
	m.fetch(model)
	m.fetchWarm(model)
	m.wantRanges()
}

func TestABranchIsLookedUpAgainIfItsCachedCommitLacksAFile(t *testing.T) {
	for _, cached := range [][]string{{configName, preprocessorName}, {configName, weights.FileName}} {
		m := newMock(t)
		m.cache(olderCommit, cached...)
		m.fetch(model)
		m.fetchWarm(model)
	}
	m := newMock(t)
	m.cache(olderCommit, configName, preprocessorName, weights.FileName)
	if dir, err := m.client.Fetch(t.Context(), model); err != nil || filepath.Base(dir) != olderCommit {
		t.Errorf("a whole checkpoint was left for %s, %v", dir, err)
	}
}

func TestSettingsAreJudgedBeforeTheWeightsAreFetched(t *testing.T) {
	m := newMock(t)
	m.client.Accept = func(settings fs.FS) error {
		text, err := fs.ReadFile(settings, configName)
		return errors.Join(err, fmt.Errorf("no use for %s", text))
	}
	m.fail(model, "no use for "+m.files[configName])
	m.wantRanges()
	m.client.Accept = func(settings fs.FS) error {
		_, err := weights.Open(settings)
		return err
	}
	m.fetch(model)
}

func TestWeightsThatTheConfigNames(t *testing.T) {
	m := newMock(t)
	delete(m.files, weights.FileName)
	m.files[configName], m.files["other.safetensors"] = `{"transformers_weights":"other.safetensors"}`, tensors
	m.fetch(model)
	m.fetchWarm(model)
}

func TestAnAdapterIsJoinedToItsBase(t *testing.T) {
	m, dir := newMock(t), t.TempDir()
	own := map[string]string{
		weights.AdapterConfigName: `{"base_model_name_or_path":"` + model + `"}`, weights.AdapterName: "changes", processorName: "own",
	}
	for name, text := range own {
		m.check(writeNote(filepath.Join(dir, name), text))
	}
	fsys, err := m.client.Open(t.Context(), dir)
	m.check(err)
	own[configName], own[weights.FileName], own[preprocessorName] = m.files[configName], tensors, ""
	for name, want := range own {
		if got, _ := fs.ReadFile(fsys, name); string(got) != want {
			t.Errorf("%s holds %.20q, want %.20q", name, got, want)
		}
	}
}

func TestAnAdapterOnTheHubCannotNameAFolder(t *testing.T) {
	for base, want := range map[string]string{t.TempDir(): "not a hub name", model: "an adapter of its own"} {
		m := newMock(t)
		m.files = map[string]string{weights.AdapterConfigName: fmt.Sprintf(`{"base_model_name_or_path":%q}`, base), weights.AdapterName: "changes"}
		m.fetch(model)
		m.fetchWarm(model)
		if _, err := m.client.Open(t.Context(), model); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRateLimitsAreWaitedOut(t *testing.T) {
	m := newMock(t)
	limit := `"resolvers";r=0;t=1`
	m.interfere = func(w http.ResponseWriter, _ *http.Request, n int) bool {
		if n > 2 {
			return false
		}
		w.Header().Set("RateLimit", []string{`"resolvers";r=0;t=86400`, limit}[n-1])
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}
	m.fail(model, "asks for a wait of 24h")
	var waited time.Duration
	m.client.Waiting = func(_ error, pause time.Duration) { waited += pause }
	m.fetch(model)
	if waited <= time.Second {
		t.Errorf("waited for %v", waited)
	}
}

func TestVariablesInPathsAreExpanded(t *testing.T) {
	t.Setenv("PLACE", "scratch")
	t.Setenv("HF_HUB_CACHE", "/$PLACE/${PLACE}2/$NEVER_SET")
	if got := FromEnv().CacheDir; got != "/scratch/scratch2/$NEVER_SET" {
		t.Errorf("got %s", got)
	}
}
