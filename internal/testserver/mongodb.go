package testserver

import (
	"context"
	"errors"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func mongod(flags ...string) Spec {
	return Spec{
		Name: "mongodb", Program: "mongod", Conda: []string{"mongodb=8"}, Setup: WriteSelfSigned,
		Command: func(s *Server) []string {
			return append([]string{
				s.Program("mongod"), "--dbpath", ".", "--bind_ip", "127.0.0.1", "--port", strconv.Itoa(s.Ports[0]), "--nounixsocket",
				"--wiredTigerCacheSizeGB", "0.5", "--setParameter", "diagnosticDataCollectionEnabled=false", "--setParameter", "enableTestCommands=1",
			}, flags...)
		},
	}
}

// MongoDBStandalone has no replica set and no login.
func MongoDBStandalone() Spec { return mongod() }

// MongoDBLogin is the user and password of MongoDB's administrator, as a URI spells them.
const MongoDBLogin = "root:" + mongoPassword

const mongoPassword = "mongo-s3cret"

// MongoDB is a replica set of one node that asks for a login. Its port takes TLS too.
func MongoDB() Spec {
	spec := mongod("--replSet", "test", "--keyFile", "key", "--tlsMode", "allowTLS", "--tlsCertificateKeyFile", SelfSigned, "--tlsCAFile", SelfSigned)
	spec.Setup = func(s *Server) error { return errors.Join(WriteSelfSigned(s), s.WriteFile("key", "testkey")) }
	hasUser := false
	spec.Ready = func(s *Server) error {
		client, err := mongo.Connect(options.Client().ApplyURI("mongodb://" + s.Address() + "/?directConnection=true&serverSelectionTimeoutMS=500"))
		if err != nil {
			return err
		}
		ctx, admin := context.Background(), client.Database("admin")
		defer func() { _ = client.Disconnect(ctx) }()
		var hello struct {
			IsWritablePrimary bool `bson:"isWritablePrimary"`
		}
		if err := admin.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
			return err
		}
		if !hello.IsWritablePrimary {
			set := bson.M{"_id": "test", "members": bson.A{bson.M{"_id": 0, "host": s.Address()}}}
			return errors.Join(errors.New("no primary yet"), admin.RunCommand(ctx, bson.M{"replSetInitiate": set}).Err())
		}
		if !hasUser {
			err = admin.RunCommand(ctx, bson.D{{Key: "createUser", Value: "root"}, {Key: "pwd", Value: mongoPassword}, {Key: "roles", Value: bson.A{"root"}}}).Err()
			hasUser = err == nil
		}
		return err
	}
	return spec
}
