import { DeleteObjectCommand, ListObjectVersionsCommand, type S3Client } from '@aws-sdk/client-s3';

/** Undoes the deletion of an object in a versioned bucket, by removing the markers that hide it. */
export async function undeleteObject(s3: S3Client, Bucket: string, Key: string): Promise<void> {
  const { DeleteMarkers = [] } = await s3.send(new ListObjectVersionsCommand({ Bucket, Prefix: Key }));
  for (const marker of DeleteMarkers.filter((candidate) => candidate.Key === Key)) {
    await s3.send(new DeleteObjectCommand({ Bucket, Key, VersionId: marker.VersionId }));
  }
}
