package hub

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestOpen(t *testing.T) {
	m := newMock(t)
	t.Chdir(t.TempDir())
	m.check(writeNote("models/mine/"+configName, "local"))
	wantConfig := func(name, want string) {
		t.Helper()
		fsys, err := m.client.Open(t.Context(), name)
		m.check(err)
		if got, err := fs.ReadFile(fsys, configName); string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	wantConfig("models/mine", "local")
	for _, name := range []string{"models/mien", "./org/model", "../model", "/no/model", "~/model", `C:\models\vit`, "a/b/c", "org/model/", "vit", ""} {
		if _, err := m.client.Open(t.Context(), name); err == nil || !strings.Contains(err.Error(), "no such folder") {
			t.Errorf("%q: got %v", name, err)
		}
	}
	if _, err := m.client.Open(t.Context(), "models/mine/"+configName); err == nil || !strings.Contains(err.Error(), "is a file") {
		t.Errorf("got %v", err)
	}
	if m.requests > 0 {
		t.Errorf("%d requests for local paths", m.requests)
	}
	wantConfig(model, m.files[configName])
}

func TestFromEnv(t *testing.T) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "XDG_CACHE_HOME" || name == "TRANSFORMERS_OFFLINE" {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	if err := writeNote(filepath.Join(home, "hf", "token"), "saved\n"); err != nil {
		t.Fatal(err)
	}
	var want Client
	for _, step := range []struct {
		variable, value string
		effect          func()
	}{
		{"HF_HUB_OFFLINE", "0", func() { want.CacheDir = filepath.Join(home, ".cache", "huggingface", "hub") }},
		{"XDG_CACHE_HOME", home, func() { want.CacheDir = filepath.Join(home, "huggingface", "hub") }},
		{"HF_HOME", "~/hf", func() { want.CacheDir, want.Token = filepath.Join(home, "hf", "hub"), "saved" }},
		{"HF_HUB_CACHE", "elsewhere", func() { want.CacheDir = "elsewhere" }},
		{"HF_TOKEN", "given", func() { want.Token = "given" }},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", func() { want.Token = "" }},
		{"HF_HUB_OFFLINE", "Yes", func() { want.Offline = true }},
		{"HF_ENDPOINT", "https://mirror.invalid", func() { want.Endpoint = "https://mirror.invalid" }},
		{"HF_HUB_DOWNLOAD_TIMEOUT", "90", func() { want.StallTimeout = 90 * time.Second }},
	} {
		t.Setenv(step.variable, step.value)
		step.effect()
		if diff := cmp.Diff(&want, FromEnv(), cmpopts.IgnoreUnexported(Client{})); diff != "" {
			t.Errorf("after setting %s: %s", step.variable, diff)
		}
	}
}
