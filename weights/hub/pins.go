package hub

import "github.com/vitshield/vitshield/weights"

// blob identifies a file's content.
type blob struct {
	hash string // SHA-256 for a large file, git's SHA-1 for a small one: the hub's ETag, and the name in the cache
	size int64
}

// pin fixes a model's commit and all its files, so that neither a new upload nor a mirror can change them.
type pin struct {
	commit string
	files  map[string]blob
}

var pins = map[string]*pin{
	"google/vit-base-patch16-224": {"3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3", map[string]blob{
		configName:       {"21c61d3f8f3e50137a8c5fdd5bc9b085e286315a", 69665},
		preprocessorName: {"70fbc148eb26a06bac351d46fddc0a23037b4ce4", 160},
		weights.FileName: {"1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d", 346293852},
	}},
	"facebook/vit-mae-base": {"25b184bea5538bf5c4c852c79d221195fdd2778d", map[string]blob{
		configName:       {"bc4ecf787a7a26e9960b0d7edc61a042ecd10c22", 676},
		preprocessorName: {"a7d41c062b236adf9ba685008870171184fd2852", 217},
		weights.FileName: {"479dcef4bd5df06259399027b789f21e9d9a1b79f37155a64176d55bc26fdae8", 447670680},
	}},
	"timm/deit_tiny_patch16_224.fb_in1k": {"80e968688553f219e4a86f940ed945a23709c16f", map[string]blob{
		configName:       {"416230917bbc94cc97e7ae6512e749bd99a41832", 587},
		weights.FileName: {"21d4764d94f6c3ffdb6da3581115a0a1ee2d505537d96883b540e54766407c9e", 22883348},
	}},
	"timm/resnet18.a1_in1k": {"491b427b45c94c7fb0e78b5474cc919aff584bbf", map[string]blob{
		configName:       {"416530229513d02f9c74c6a11b8e3ea9d0bdaef0", 755},
		weights.FileName: {"80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612", 46807446},
	}},
	"timm/resnet50.a1_in1k": {"767268603ca0cb0bfe326fa87277f19c419566ef", map[string]blob{
		configName:       {"a46d4b41419f9be488db0b62bf8fe9f39f49ebea", 756},
		weights.FileName: {"773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb", 102469840},
	}},
}
