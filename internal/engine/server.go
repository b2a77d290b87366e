package engine

import (
	"net"
	"strconv"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/ports"
)

const (
	clusterName = "active"
	loopback    = "127.0.0.1"
)

// startServer starts Temporal's frontend, history and matching services, with mutual TLS on every port, and returns the
// frontend's address.
func startServer(dir enginedir.Dir) (string, error) {
	names := []primitives.ServiceName{primitives.FrontendService, primitives.HistoryService, primitives.MatchingService}
	free, err := ports.Free(len(names))
	if err != nil {
		return "", err
	}
	frontend := loopbackAddress(free[0])
	settings := serverConfig(dir, frontend)
	// The server wants an address for its worker service, though none runs.
	hosts := map[primitives.ServiceName]static.Hosts{primitives.WorkerService: static.SingleLocalHost(frontend)}
	var services []string
	for i, name := range names {
		settings.Services[string(name)] = config.Service{RPC: config.RPC{GRPCPort: free[i], BindOnIP: loopback}}
		hosts[name] = static.SingleLocalHost(loopbackAddress(free[i]))
		services = append(services, string(name))
	}

	noClaims := func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }
	server, err := temporal.NewServer(
		temporal.WithConfig(settings),
		temporal.ForServices(services),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error", Format: "console"}))),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(tuning()),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()), // the client's certificate is the authorization
		temporal.WithClaimMapper(noClaims),
	)
	if err != nil {
		return "", err
	}
	return frontend, server.Start()
}

func loopbackAddress(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// serverConfig is the configuration of a cluster of one process, without its services.
func serverConfig(dir enginedir.Dir, frontend string) *config.Config {
	mutual := config.GroupTLS{
		Server: config.ServerTLS{
			CertFile:          dir.Certificate(),
			KeyFile:           dir.Key(),
			ClientCAFiles:     []string{dir.Certificate()},
			RequireClientAuth: true,
		},
		Client: config.ClientTLS{ServerName: enginedir.ServerName, RootCAFiles: []string{dir.Certificate()}},
	}
	return &config.Config{
		Global: config.Global{
			Membership: config.Membership{BroadcastAddress: loopback},
			TLS:        config.RootTLS{Frontend: mutual, Internode: mutual},
		},
		Persistence: config.Persistence{
			DefaultStore:     "sqlite",
			VisibilityStore:  "sqlite",
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{"sqlite": {SQL: database(dir)}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: frontend},
		Services:            map[string]config.Service{},
	}
}

// tuning suits one machine: no partitions to forward between, no rate limits meant for shared clusters, and caches and
// pools of goroutines that fit one database connection.
func tuning() dynamicconfig.StaticClient {
	const workers = 32
	return dynamicconfig.StaticClient{
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():           1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key():          1,
		dynamicconfig.EnableActivityEagerExecution.Key():                 true,
		dynamicconfig.WorkflowIdReuseMinimalInterval.Key():               time.Duration(0),
		dynamicconfig.TimerProcessorMaxTimeShift.Key():                   100 * time.Millisecond,
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,
		dynamicconfig.HistoryCacheHostLevelMaxSize.Key():                 512,
		dynamicconfig.XDCCacheMaxSizeBytes.Key():                         256 << 10,
		dynamicconfig.TransferProcessorSchedulerWorkerCount.Key():        workers,
		dynamicconfig.TimerProcessorSchedulerWorkerCount.Key():           workers,
		dynamicconfig.VisibilityProcessorSchedulerWorkerCount.Key():      workers,
		dynamicconfig.EnableServerVersionCheck.Key():                     false,
	}
}
