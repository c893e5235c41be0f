/** Where a peer broker is, and the region and IAM role with which calls to it are signed. */
export interface PeerAddress {
  url: string;
  region?: string;
  role?: string;
}
