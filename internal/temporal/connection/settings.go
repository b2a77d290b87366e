package connection

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/belay/belay/internal/temporal/enginedir"
)

// EngineVariable is exported by `belay engine env` beside TEMPORAL_ADDRESS, so that Belay does not take its own engine
// for an external Temporal.
const EngineVariable = "BELAY_ENGINE_ADDRESS"

// Settings choose the Temporal. With none set here or by Temporal's own variables and profiles, it is the embedded
// engine.
type Settings struct {
	Address, Namespace, Profile, TaskQueue string
	EngineDir, Program                     string
	// Lifetime is asked of the embedded engine.
	Lifetime enginedir.Lifetime
	// Notices takes what the engine has to say when it starts.
	Notices io.Writer
}

// External returns the options for a team's own Temporal, if the settings or the environment name one.
func (s Settings) External() (options client.Options, external bool, err error) {
	engineAddress := os.Getenv(EngineVariable)
	// After `belay engine env`, Temporal's variables are about the embedded engine.
	exported := engineAddress != "" && engineAddress == os.Getenv("TEMPORAL_ADDRESS")
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{
		ConfigFileProfile: s.Profile,
		DisableEnv:        exported,
		DisableFile:       !exported && !canLocateConfigFile(),
	})
	if err != nil {
		return options, false, fmt.Errorf("reading Temporal's client settings: %w", err)
	}
	profile.Address = cmp.Or(s.Address, profile.Address)
	noFlags := s.Address == "" && s.Profile == ""
	meansEngine := exported && (noFlags || s.Address == engineAddress)
	if profile.Address == "" || meansEngine {
		return options, false, nil
	}
	profile.Namespace = cmp.Or(s.Namespace, profile.Namespace, client.DefaultNamespace)
	options, err = profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	if err != nil {
		return options, true, fmt.Errorf("reading Temporal's client settings: %w", err)
	}
	return options, true, nil
}

// canLocateConfigFile is false for a user with no configuration folder, as in a container.
func canLocateConfigFile() bool {
	_, err := os.UserConfigDir()
	return err == nil || os.Getenv("TEMPORAL_CONFIG_FILE") != ""
}
