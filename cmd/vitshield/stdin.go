package main

import (
	"context"
	"io"
	"os"
	"sync"
	"syscall"
)

// standardInput opens a pipe anew, so that Go can poll it. A blocking read would hold a core for up to 20 ms of each answer.
func standardInput() io.Reader {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return os.Stdin
	}
	polled, err := os.OpenFile("/proc/self/fd/0", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return os.Stdin // only Linux has that path
	}
	return polled
}

// interruptible returns a reader that ends with ctx, even while r blocks. It reads nothing of r until it is first read itself.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	return lazyReader(sync.OnceValue(func() io.Reader {
		out, in := io.Pipe()
		context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
		go func() {
			_, err := io.Copy(in, r)
			in.CloseWithError(err)
		}()
		return out
	}))
}

type lazyReader func() io.Reader

func (l lazyReader) Read(p []byte) (int, error) { return l().Read(p) }
