package compose

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/manifest"
)

func largeStack(services int) []byte {
	var file strings.Builder
	file.WriteString("networks: {back: {}}\nvolumes: {data: {}}\nconfigs: {c: {content: x}}\nservices:\n")
	for i := range services {
		fmt.Fprintf(&file, `  s%d:
    image: registry.example/app:1
    environment: [A=1, B=2]
    ports: ["%d:80"]
    networks: [back]
    volumes: ["data:/data"]
    configs: [c]
    deploy: {replicas: 0, labels: {team: shop}}
`, i, 10000+i)
	}
	return []byte(file.String())
}

func BenchmarkConvert500Services(b *testing.B) {
	doc, err := manifest.ParseStack(largeStack(500), map[string]string{v1alpha1.LabelStack: "shop"})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := Convert(doc, ""); err != nil {
			b.Fatal(err)
		}
	}
}
