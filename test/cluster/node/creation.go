//go:build unix

package node

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
)

// This file has what keeps a container from being created, in the words of a kubelet with containerd.

func invalidName(image string) string {
	repository, _, _ := strings.Cut(image[strings.Index(image, "/")+1:], ":")
	if repository == strings.ToLower(repository) {
		return ""
	}
	return fmt.Sprintf("Failed to apply default image tag %[1]q: couldn't parse image name %[1]q: "+
		"invalid reference format: repository name (%s) must be lowercase", image, repository)
}

// pull returns why the image cannot be had, or "".
func (c *container) pull(ctx context.Context) string {
	image := c.spec.Image
	prefix := fmt.Sprintf("failed to pull and unpack image %q: failed to resolve reference %q: ", image, image)
	usable := func(secret core.LocalObjectReference) bool {
		_, err := c.pod.data(ctx, "secret", secret.Name)
		return err == nil
	}
	switch {
	case strings.HasSuffix(image, ":missing"):
		return "rpc error: code = NotFound desc = " + prefix + image + ": not found"
	case strings.HasPrefix(image, "down.lab/"):
		return prefix + "failed to do request: dial tcp 127.0.0.1:80: connect: connection refused"
	case strings.HasPrefix(image, "private.lab/") && !slices.ContainsFunc(c.pod.spec.Spec.ImagePullSecrets, usable):
		return prefix + "pull access denied, repository does not exist or may require authorization: " +
			"authorization failed: no basic auth credentials"
	}
	return ""
}

// environment's error is that of a CreateContainerConfigError.
func (c *container) environment(ctx context.Context) ([]string, error) {
	if !isShell(c.spec) {
		return nil, nil
	}
	if security := c.spec.SecurityContext; security != nil && isSet(security.RunAsNonRoot) &&
		security.RunAsUser == nil {
		return nil, errors.New("container has runAsNonRoot and image will run as root")
	}
	env := []string{"PATH=/usr/bin:/bin", "HOSTNAME=" + c.pod.spec.Name, "LAB=" + c.pod.dir}
	for _, variable := range c.spec.Env {
		value, err := c.valueOf(ctx, variable)
		if err != nil {
			return nil, err
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}

func (c *container) valueOf(ctx context.Context, variable core.EnvVar) (string, error) {
	lookUp := func(kind, name, key string, optional *bool) (string, error) {
		values, err := c.pod.data(ctx, strings.ToLower(kind), name)
		value, found := values[key]
		switch {
		case found || isSet(optional):
			return value, nil
		case err != nil:
			return "", err
		}
		return "", fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, c.pod.spec.Namespace, name)
	}
	switch from := variable.ValueFrom; {
	case from != nil && from.SecretKeyRef != nil:
		return lookUp("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
	case from != nil && from.ConfigMapKeyRef != nil:
		return lookUp("ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
	}
	return variable.Value, nil
}

func missingCommand(argv []string) string {
	if len(argv) == 0 {
		return ""
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return "failed to create containerd task: failed to create shim task: OCI runtime create failed: " +
			"runc create failed: unable to start container process: " + err.Error() + ": unknown"
	}
	return ""
}
