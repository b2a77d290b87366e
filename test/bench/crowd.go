//go:build linux

package main

import (
	"fmt"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/util/parallel"
)

const crowdSize = 5000

// crowd compares upgrades of shop in an empty namespace, and in one with many pods of others.
func (b *bench) crowd([]string) {
	namespaces := []string{b.newNamespace(), b.newNamespace()}
	upgrade := func(namespace string, round int) float64 {
		b.rest()
		return b.run(b.belay, "upgrade", "--install", "app", shop, "-n", namespace, "--kubeconfig", b.far,
			"--settle=0s", "--set", fmt.Sprint("web.script=sleep ", 86400+round)).seconds
	}
	for _, namespace := range namespaces {
		upgrade(namespace, -1)
	}
	check(parallel.Each(make([]int, crowdSize), func(i, _ int) error {
		pod := &core.Pod{ObjectMeta: meta.ObjectMeta{Name: fmt.Sprint("other-", i)}, Spec: core.PodSpec{
			SchedulerName: "none", Containers: []core.Container{{Name: "app", Image: "app"}},
		}}
		_, err := b.Client.CoreV1().Pods(namespaces[1]).Create(ctx, pod, meta.CreateOptions{})
		return err
	}))
	var empty, crowded samples
	for round := range *rounds {
		empty = append(empty, upgrade(namespaces[0], round))
		crowded = append(crowded, upgrade(namespaces[1], round))
	}
	fmt.Printf("an upgrade, s: alone %s; beside %d pods %s; ratio %.2f\n",
		empty, crowdSize, crowded, crowded.median()/empty.median())
}
