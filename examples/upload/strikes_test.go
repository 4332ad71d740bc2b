package main

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestStrikesLapseOnlyWithTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStrikes(2, time.Minute)
		want := func(waits ...time.Duration) {
			t.Helper()
			for _, wait := range waits {
				if got := s.add("a"); got != wait {
					t.Fatalf("wait %v, want %v", got, wait)
				}
			}
		}
		want(0)
		for range 10 { // clean images in between earn nothing back
			want(0)
			s.forgive("a")
		}
		want(0, time.Minute)
		for i := range 2 * len(s.clearAt) { // nor does a crowd
			s.add(strconv.Itoa(i))
		}
		time.Sleep(45 * time.Second)
		want(15 * time.Second)
		time.Sleep(15 * time.Second)
		want(0, time.Minute)
		time.Sleep(time.Hour)
		want(0, 0, time.Minute)
	})
}

func TestAClientIsAnAddressOrAnIPv6Network(t *testing.T) {
	for peer, want := range map[string]string{
		"192.0.2.1:1000":           "192.0.2.1/32",
		"[::ffff:192.0.2.1]:2000":  "192.0.2.1/32",
		"[2001:db8:0:1:2::3]:3000": "2001:db8:0:1::/64",
	} {
		if got := clientOf(&http.Request{RemoteAddr: peer}); got != want {
			t.Errorf("%s is client %s, want %s", peer, got, want)
		}
	}
}
