// Package clouds signs in to stand-ins for Azure, Vertex AI and Bedrock, through the vendors' own libraries.
package clouds
