package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/console"
	"github.com/belay/belay/internal/console/login"
	"github.com/belay/belay/internal/console/rbac"
	"github.com/belay/belay/internal/console/signouts"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	clientSecretVariable = "BELAY_OIDC_CLIENT_SECRET"
	sessionKeyVariable   = "BELAY_SESSION_KEY"
	shortestSessionKey   = 16
)

type serveFlags struct {
	listen, url, deployer, temporalUI, signOuts string
	namespaces                                  []string
	login                                       login.Config
}

func (a *app) serve() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the console to a team, with OIDC login and Kubernetes' RBAC",
		Args:  argsBetween(0, 0),
		Long: "Serve the console to a team. The OIDC client's secret is read from $" + clientSecretVariable + ".\n" +
			"It also encrypts the sessions, unless $" + sessionKeyVariable + " is set.",
		RunE: func(command *cobra.Command, _ []string) error { return a.runServer(command.Context(), flags) },
	}
	f := command.Flags()
	f.StringVar(&flags.listen, "listen", ":8080", "the `address` to listen on")
	f.StringVar(&flags.url, "url", "", "the `URL` at which people reach the console")
	f.StringVar(&flags.deployer, "impersonate-service-account", "",
		"act as the service account of this `name` in each release's namespace")
	f.StringSliceVar(&flags.namespaces, "namespaces", nil, "list only the namespaces of these `names`")
	f.StringVar(&flags.signOuts, "sign-outs", "belay-console-sign-outs",
		"keep ended sessions in the ConfigMap of this `name`, in the console's own namespace")
	temporalUIFlag(f, &flags.temporalUI)
	oidc := &flags.login
	f.StringVar(&oidc.Issuer, "oidc-issuer", "", "the `URL` of the OIDC provider")
	f.StringVar(&oidc.ClientID, "oidc-client-id", "", "the console's client `ID` at the OIDC provider")
	f.StringSliceVar(&oidc.Scopes, "oidc-scopes", []string{"email", "profile"}, "the `scopes` to ask for, "+
		"in addition to openid")
	f.StringVar(&oidc.Claims.Username, "oidc-username-claim", "email", "the `claim` with a person's name")
	f.StringVar(&oidc.Claims.UsernamePrefix, "oidc-username-prefix", "", "the `text` to put before a person's name")
	f.StringVar(&oidc.Claims.Groups, "oidc-groups-claim", "groups", "the `claim` with a person's groups")
	f.StringVar(&oidc.Claims.GroupsPrefix, "oidc-groups-prefix", "", "the `text` to put before each group")
	f.DurationVar(&oidc.Lifetime, "session-lifetime", time.Hour, "how long a sign-in lasts")
	return command
}

// complete adds what the environment has, and refuses a server that anyone could use, or that would lend its rights.
func (s *serveFlags) complete() (err error) {
	l := &s.login
	l.ClientSecret = os.Getenv(clientSecretVariable)
	l.SessionKey = cmp.Or(os.Getenv(sessionKeyVariable), l.ClientSecret)
	l.URL, err = url.Parse(strings.TrimSuffix(s.url, "/"))
	switch {
	case l.Issuer == "" || l.ClientID == "" || l.ClientSecret == "":
		return errors.New("a team's console does not start without a login: give --oidc-issuer, --oidc-client-id " +
			"and $" + clientSecretVariable + ". For yourself alone, use belay console")
	case err != nil || !isPrivate(s.url) || l.URL.Path != "":
		return errors.New("--url must be the console's own address, with https:// and no path")
	case !isPrivate(l.Issuer):
		return errors.New("--oidc-issuer must start with https://")
	case len(l.SessionKey) < shortestSessionKey:
		return fmt.Errorf("the key that encrypts the sessions needs %d characters; set $%s to a random text",
			shortestSessionKey, sessionKeyVariable)
	case l.Lifetime < time.Second:
		return errors.New("--session-lifetime must be a second or more")
	case release.ValidateName(s.deployer) != nil:
		return errors.New("give --impersonate-service-account, with the name of the account that deploys in each " +
			"namespace; the console never acts with its own rights")
	}
	l.URL.Host = strings.TrimSuffix(l.URL.Host, ":443") // a browser leaves it out
	return nil
}

// isPrivate reports whether no network can read what is sent to the URL.
func isPrivate(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || !text.IsWebAddress(address) {
		return false
	}
	return parsed.Scheme == "https" || parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
}

func (a *app) runServer(ctx context.Context, flags serveFlags) error {
	if err := cmp.Or(checkDriver(), flags.complete()); err != nil {
		return err
	}
	config, err := a.consoleConfig(flags.temporalUI)
	if err != nil {
		return err
	}
	credentials, err := a.kubeTarget().Capture()
	if err != nil {
		return err
	}
	cluster, err := credentials.Connect()
	if err != nil {
		return err
	}
	acting := a.config
	acting.NoPlugins = true
	acting.ForCIJob = false
	acting.Stdin = nil
	acting.Via = flags.login.URL.Host
	config.Clusters = []*console.Cluster{console.NewCluster("", acting, flags.deployer)}
	config.Clusters[0].Only = flags.namespaces
	reviewer := rbac.New(cluster)
	config.May = reviewer.May
	config.MayReadLog = reviewer.MayReadLog
	config.OpensEngineUI = false
	config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	own := cmp.Or(a.namespace, a.kubeTarget().Namespace())
	ended := signouts.List{ConfigMaps: cluster.Typed.CoreV1().ConfigMaps(own), Name: flags.signOuts}
	if err := ended.Check(ctx); err != nil {
		return fmt.Errorf("%w; the console's account must be allowed to create, get and update it in %s", err, own)
	}
	flags.login.SignOuts, flags.login.Logger = ended, config.Logger
	pages := console.New(config)
	private, err := login.Require(ctx, flags.login, pages)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", flags.listen)
	if err != nil {
		return err
	}
	config.Logger.Info("Serving the console", "url", flags.login.URL.String(), "address", listener.Addr().String())
	go pages.WarmUp(ctx)
	go pages.ResumeOwn(ctx)
	return serveUntilStopped(ctx, listener, console.Protect(flags.login.URL.Host, console.WithPublic(private)))
}
