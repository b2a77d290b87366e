package realnode

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/belay/belay/test/cluster"
)

//go:embed build-guest all:guest
var recipe embed.FS

// buildGuest returns the folder that has the machine's kernel and disk. It is kept in the user's cache folder until the
// recipe or the kubelet changes.
func buildGuest(ctx context.Context) (string, error) {
	cache, cacheErr := os.UserCacheDir()
	kubelet, err := cluster.Tool(ctx, "kubelet")
	if err := errors.Join(cacheErr, err); err != nil {
		return "", err
	}
	version, err := versionOf(kubelet)
	if err != nil {
		return "", err
	}
	guest := filepath.Join(cache, "belay", "real-node-"+version)
	lock := flock.New(guest + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(guest); err == nil {
		return guest, nil
	}

	unpacked, err := os.MkdirTemp("", "belay-guest-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(unpacked)
	if err := os.CopyFS(unpacked, recipe); err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "bash", filepath.Join(unpacked, "build-guest"), kubelet, guest)
	if said, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the emulated machine, which needs Debian 12: %w\n%s", err, said)
	}
	return guest, nil
}

// versionOf is a digest of all that the machine is made from, except Debian's packages.
func versionOf(kubelet string) (string, error) {
	program, err := os.ReadFile(kubelet)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	digest.Write(program)
	err = fs.WalkDir(recipe, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := recipe.ReadFile(path)
		fmt.Fprintf(digest, "%s %q", path, content)
		return err
	})
	return fmt.Sprintf("%.6x", digest.Sum(nil)), err
}
