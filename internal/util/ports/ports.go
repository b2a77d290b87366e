// Package ports finds ports for servers that cannot pick their own.
package ports

import (
	"net"
	"net/netip"
)

// Free returns n different TCP ports that are free on 127.0.0.1. Another process may take one before the caller does.
func Free(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		address := netip.MustParseAddrPort(listener.Addr().String())
		ports = append(ports, int(address.Port()))
	}
	return ports, nil
}
