package cluster

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// download is where a program's makers publish it and its checksum.
type download struct{ url, sums string }

// Helm3 is the name under which Tool finds Helm 3. "helm" is Helm 4.
const Helm3 = "helm3"

// These are the names of programs that only some tests need.
const (
	Prometheus = "prometheus"
	Actionlint = "actionlint"
	Helmfile   = "helmfile"
	Compose    = "docker-compose"
)

type tool struct {
	conda    string
	download download
}

// toolNamed takes the version of Kubernetes, for the programs that are part of that.
func toolNamed(name, kubernetes string) tool {
	platform := func(separator string) string { return runtime.GOOS + separator + runtime.GOARCH }
	switch name {
	case "etcd":
		base := "https://github.com/etcd-io/etcd/releases/download/v3.6.4/"
		extension := ".zip"
		if runtime.GOOS == "linux" {
			extension = ".tar.gz"
		}
		return tool{"etcd", download{base + "etcd-v3.6.4-" + platform("-") + extension, base + "SHA256SUMS"}}
	case "helm":
		url := "https://get.helm.sh/helm-v4.2.0-" + platform("-") + ".tar.gz"
		return tool{"kubernetes-helm=4", download{url, url + ".sha256sum"}}
	case Helm3:
		url := "https://get.helm.sh/helm-v3.19.0-" + platform("-") + ".tar.gz"
		return tool{"kubernetes-helm=3.19", download{url, url + ".sha256sum"}}
	case Prometheus:
		base := "https://github.com/prometheus/prometheus/releases/download/v3.5.0/"
		archive := "prometheus-3.5.0." + platform("-") + ".tar.gz"
		return tool{"prometheus", download{base + archive, base + "sha256sums.txt"}}
	case Actionlint:
		base := "https://github.com/rhysd/actionlint/releases/download/v1.7.12/actionlint_1.7.12_"
		return tool{"actionlint>=1.7.12", download{base + platform("_") + ".tar.gz", base + "checksums.txt"}}
	case Helmfile:
		base := "https://github.com/helmfile/helmfile/releases/download/v1.5.0/helmfile_1.5.0_"
		return tool{"helmfile>=1.5", download{base + platform("_") + ".tar.gz", base + "checksums.txt"}}
	case Compose:
		machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
		base := "https://github.com/docker/compose/releases/download/v2.40.3/"
		url := base + "docker-compose-" + runtime.GOOS + "-" + machine
		return tool{"docker-compose>=2.24", download{url, url + ".sha256"}}
	case "temporal":
		base := "https://github.com/temporalio/cli/releases/download/v1.5.1/"
		archive := "temporal_cli_1.5.1_" + platform("_") + ".tar.gz"
		return tool{"temporalio-cli", download{base + archive, base + "checksums.txt"}}
	}
	url := "https://dl.k8s.io/release/v" + kubernetes + "/bin/" + platform("/") + "/" + name
	if kubernetes != usualKubernetes {
		return tool{"kubernetes-server=" + kubernetes, download{url, url + ".sha256"}}
	}
	return tool{"kubernetes=" + kubernetes, download{url, url + ".sha256"}}
}

const usualKubernetes = "1.34.3"

// otherKubernetes is a version of the control plane to test in place of the usual one, such as 1.29.4.
var otherKubernetes = os.Getenv("BELAY_TEST_KUBERNETES")

// Tool finds a program: on PATH, else from conda-forge where micromamba or conda is present, else from its makers'
// releases. What it installs is kept in the user's cache folder.
func Tool(ctx context.Context, name string) (string, error) {
	isOtherVersion := otherKubernetes != "" && strings.HasPrefix(name, "kube-")
	if found, err := exec.LookPath(name); err == nil && !isOtherVersion && (name != "helm" || isHelm4(ctx, found)) {
		return found, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "belay")
	kubernetes := usualKubernetes
	if isOtherVersion {
		kubernetes = otherKubernetes
		dir = filepath.Join(dir, "kubernetes-"+otherKubernetes)
	}
	prefix := filepath.Join(dir, "tools")
	fromConda := filepath.Join(prefix, "bin", name)
	downloaded := filepath.Join(dir, "downloads", name)
	together := []string{"kube-apiserver", "etcd", "helm", "temporal"}
	if name == Helm3 { // its program is called helm too, and so needs folders of its own
		prefix = filepath.Join(dir, Helm3)
		fromConda = filepath.Join(prefix, "bin", "helm")
		downloaded = filepath.Join(dir, "downloads", Helm3, "helm")
		together = []string{Helm3}
	}
	if name == Prometheus || name == Actionlint || name == Helmfile || name == Compose {
		prefix = filepath.Join(dir, name)
		fromConda = filepath.Join(prefix, "bin", name)
		together = []string{name}
	}
	if isOtherVersion {
		together = []string{name}
	}
	if err := os.MkdirAll(filepath.Dir(downloaded), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "tools.lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	for _, installed := range []string{fromConda, downloaded} {
		if _, err := os.Stat(installed); err == nil {
			return installed, nil
		}
	}
	fmt.Fprintf(os.Stderr, "installing %s into %s\n", name, dir)
	condaErr := condaInstall(ctx, prefix, kubernetes, together)
	if _, err := os.Stat(fromConda); condaErr == nil && err == nil {
		return fromConda, nil
	}
	if err := toolNamed(name, kubernetes).download.install(ctx, downloaded); err != nil {
		return "", fmt.Errorf("%s is not on PATH, and could not be installed: %w", name, errors.Join(condaErr, err))
	}
	return downloaded, nil
}

func isHelm4(ctx context.Context, program string) bool {
	version, err := exec.CommandContext(ctx, program, "version", "--short").Output()
	return err == nil && bytes.HasPrefix(version, []byte("v4."))
}

func condaInstall(ctx context.Context, prefix, kubernetes string, names []string) error {
	args := []string{"create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"}
	for _, name := range names {
		args = append(args, toolNamed(name, kubernetes).conda)
	}
	for _, manager := range []string{"micromamba", "conda"} {
		if program, err := exec.LookPath(manager); err == nil {
			if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", manager, err, output)
			}
			return nil
		}
	}
	return errors.New("neither micromamba nor conda is present")
}

func (d download) install(ctx context.Context, target string) error {
	data, err := get(ctx, d.url)
	if err != nil {
		return err
	}
	sums, err := get(ctx, d.sums)
	if err != nil {
		return err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(data))
	listed := false
	for line := range strings.Lines(string(sums)) {
		fields := strings.Fields(line)
		if len(fields) > 0 && fields[0] == sum {
			listed = listed || len(fields) == 1 || strings.HasSuffix(fields[1], path.Base(d.url))
		}
	}
	if !listed {
		return fmt.Errorf("%s does not match its published checksum", d.url)
	}
	data, err = unpack(d.url, data, filepath.Base(target))
	if err != nil {
		return fmt.Errorf("unpacking %s: %w", d.url, err)
	}
	if err := os.WriteFile(target+".new", data, 0o755); err != nil {
		return err
	}
	return os.Rename(target+".new", target)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: 10 * time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func unpack(url string, data []byte, name string) ([]byte, error) {
	switch path.Ext(url) {
	case ".zip":
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return nil, err
		}
		return fs.ReadFile(archive, strings.TrimSuffix(path.Base(url), ".zip")+"/"+name)
	case ".gz":
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		for archive := tar.NewReader(unzipped); ; {
			header, err := archive.Next()
			if err != nil {
				return nil, err
			}
			if header.Typeflag == tar.TypeReg && path.Base(header.Name) == name {
				return io.ReadAll(archive)
			}
		}
	}
	return data, nil
}
