package engine

import (
	"net"
	"net/netip"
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
)

const (
	clusterName = "active"
	loopback    = "127.0.0.1"
)

// startServer starts Temporal's frontend, history and matching services, with mutual TLS on every port, and returns the frontend's address.
func startServer(folder enginedir.Dir) (string, error) {
	names := []primitives.ServiceName{primitives.FrontendService, primitives.HistoryService, primitives.MatchingService}
	ports, err := freePorts(len(names))
	if err != nil {
		return "", err
	}
	address := func(i int) string { return net.JoinHostPort(loopback, strconv.Itoa(ports[i])) }
	mutual := config.GroupTLS{
		Server: config.ServerTLS{CertFile: folder.Certificate(), KeyFile: folder.Key(), ClientCAFiles: []string{folder.Certificate()}, RequireClientAuth: true},
		Client: config.ClientTLS{ServerName: enginedir.ServerName, RootCAFiles: []string{folder.Certificate()}},
	}
	settings := &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: loopback}, TLS: config.RootTLS{Frontend: mutual, Internode: mutual}},
		Persistence: config.Persistence{
			DefaultStore: "sqlite", VisibilityStore: "sqlite", NumHistoryShards: 1, DataStores: map[string]config.DataStore{"sqlite": {SQL: database(folder)}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address(0)}},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: address(0)},
		Services:            map[string]config.Service{},
	}
	// The server wants a host for its worker service, though none runs.
	hosts := map[primitives.ServiceName]static.Hosts{primitives.WorkerService: static.SingleLocalHost(address(0))}
	var services []string
	for i, name := range names {
		settings.Services[string(name)] = config.Service{RPC: config.RPC{GRPCPort: ports[i], BindOnIP: loopback}}
		hosts[name], services = static.SingleLocalHost(address(i)), append(services, string(name))
	}
	server, err := temporal.NewServer(
		temporal.WithConfig(settings), temporal.ForServices(services), temporal.WithStaticHosts(hosts),
		temporal.WithLogger(log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error", Format: "console"}))),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler), temporal.WithDynamicConfigClient(tuning()),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()), // the client's certificate is the authorization
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }),
	)
	if err != nil {
		return "", err
	}
	return address(0), server.Start()
}

// tuning suits one machine: no partitions to forward between, and no rate limits meant for shared clusters.
func tuning() dynamicconfig.StaticClient {
	return dynamicconfig.StaticClient{
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():           1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key():          1,
		dynamicconfig.EnableActivityEagerExecution.Key():                 true,
		dynamicconfig.WorkflowIdReuseMinimalInterval.Key():               time.Duration(0),
		dynamicconfig.TimerProcessorMaxTimeShift.Key():                   100 * time.Millisecond,
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,
		dynamicconfig.HistoryCacheHostLevelMaxSize.Key():                 2048,
		dynamicconfig.EnableServerVersionCheck.Key():                     false,
	}
}

func freePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		ports = append(ports, int(netip.MustParseAddrPort(listener.Addr().String()).Port()))
	}
	return ports, nil
}
