// Beam does what "vitshield check --json" does, on as many machines as an Apache Beam runner has. It is a module of its own, so
// the library doesn't depend on Beam. From this folder, on Prism, which is Beam's local runner:
//
//	go run . --bundle /data/bundle --out scan/ '/data/photos/*.jpg' '/data/photos/*/*.jpg'
//
// The patterns are local or gs:// globs, and need quotes. Only on gs:// does ** match in depth, and a pattern that matches nothing
// fails the job. --out is a local or gs:// folder that holds no .jsonl file yet. The bundle must be at the same path on every
// worker; without one, each worker downloads the default guard. --seed gives the same random choices as "check --seed",
// whichever worker gets the image.
//
// # Output
//
// verdicts.jsonl has a line for each image, in no order, with the keys of "check --json". errors.jsonl has a path and an error
// for each match that couldn't be read as an image, folders and archives included. A file with no lines isn't written.
//
// The exit status says only whether the job ran to its end, and the files are complete only if it did. Accept an image only if it
// has a line with "flagged":false and without "blocked":true. Workers with other kinds of CPU round differently, which can move
// a verdict that lies at the threshold.
//
// # On a cluster
//
// These flags are those in the source of Beam 2.79's Go SDK. Only Prism has been run.
//
//	--runner flink --endpoint HOST:8099 [--parallelism N]
//	--runner spark --endpoint HOST:8099
//	--runner dataflow --project PROJECT --region REGION --staging_location gs://BUCKET/staging
//	    [--max_num_workers N] [--worker_machine_type TYPE]
//
// --endpoint is Beam's job server, not the cluster. Start that with --flink-master=HOST:8081 or
// --spark-master-url=spark://HOST:7077, as https://beam.apache.org/documentation/runners/flink/ and
// https://beam.apache.org/documentation/runners/spark/ describe.
//
// Workers run in containers, so give the images and --out as gs:// paths, and put the bundle in an image of your own:
//
//	FROM apache/beam_go_sdk:2.79.0
//	COPY bundle/ /bundle/
//
// Then add --bundle /bundle, and name the image with --environment_type DOCKER --environment_config IMAGE on Flink and Spark, or
// with --sdk_container_image IMAGE on Dataflow. Beam compiles the workers' binary for linux/amd64 at each launch, unless
// --worker_binary names one.
package main
