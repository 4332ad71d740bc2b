package hub

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FromEnv returns a client set up by the variables that Python's huggingface_hub reads: HF_ENDPOINT, HF_TOKEN
// (or the token that "hf auth login" saved), HF_HUB_CACHE, HF_HOME, HF_HUB_OFFLINE and HF_HUB_DOWNLOAD_TIMEOUT.
func FromEnv() *Client {
	seconds, _ := strconv.ParseUint(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 31)
	return &Client{
		Endpoint:     os.Getenv("HF_ENDPOINT"),
		Token:        savedToken(),
		CacheDir:     standardCache(),
		Offline:      isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		StallTimeout: time.Duration(seconds) * time.Second,
	}
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func savedToken() string {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return ""
	}
	token := cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))
	if token == "" {
		saved, _ := os.ReadFile(cmp.Or(envPath("HF_TOKEN_PATH"), within(hubHome(), "token")))
		token = string(saved)
	}
	return strings.TrimSpace(token)
}

func standardCache() string {
	return cmp.Or(envPath("HF_HUB_CACHE"), envPath("HUGGINGFACE_HUB_CACHE"), within(hubHome(), "hub"))
}

func hubHome() string {
	return cmp.Or(envPath("HF_HOME"), within(cmp.Or(envPath("XDG_CACHE_HOME"), inHome(".cache")), "huggingface"))
}

var variablePattern = regexp.MustCompile(`\$\w+|\$\{[^}]*\}`)

// envPath expands a leading tilde and the variables that are set, as Python does: container files and service units
// leave both in place.
func envPath(variable string) string {
	path := os.Getenv(variable)
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		path = inHome(rest)
	}
	return variablePattern.ReplaceAllStringFunc(path, func(reference string) string {
		if value, set := os.LookupEnv(strings.Trim(reference, "${}")); set {
			return value
		}
		return reference
	})
}

func inHome(name string) string {
	home, _ := os.UserHomeDir()
	return within(home, name)
}

// within joins paths, except that what lies in an unknown folder stays unknown.
func within(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}
