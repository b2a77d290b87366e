// Command image makes Belay's container image from programs that have been built. It needs no container engine and no
// base image.
//
//	image NAME PROGRAM...           push an image for the platform of each program, under one name
//	image -save FILE NAME PROGRAM   write an archive for "docker load"
//
// It takes the registry's login from Docker's configuration file.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	archive := flag.String("save", "", "write the image to this `file`, and do not push it")
	flag.Parse()
	if err := run(*archive, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(archive string, args []string) error {
	if len(args) < 2 || archive != "" && len(args) > 2 {
		return errors.New("usage: image NAME PROGRAM..., or image -save FILE NAME PROGRAM")
	}
	tag, err := name.NewTag(args[0], name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%q must name a registry, a repository and a tag: %w", args[0], err)
	}
	if archive == "" {
		return push(tag, args[1:])
	}
	if filepath.Ext(archive) != ".tar" {
		return fmt.Errorf("%s is to be an archive, so its name must end in .tar", archive)
	}
	image, _, err := imageOf(args[1])
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

// push prints the image's name with its digest.
func push(tag name.Tag, programs []string) error {
	index, err := indexOf(programs)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("%s@%s\n", tag, digest)
	return nil
}
