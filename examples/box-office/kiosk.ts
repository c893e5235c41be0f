// An office in a kiosk. It calls only the kiosk's own broker, with the same code as any other office.
import { connect } from 'parley-broker';
import { requestSeats, sellSeats } from './office.ts';

const [concert = 'gala', url = 'http://127.0.0.1:4023'] = process.argv.slice(2);
const kiosk = connect({ url });
const office = { name: 'kiosk-17', concert, seatsPerRequest: 4 };

await requestSeats(kiosk, office);
console.log("The request for seats is stored on the kiosk's disk, whether or not the kiosk is online.");
const seats = await sellSeats(kiosk, office);
console.log(`Sold out. The kiosk sold seats ${seats.join(', ')}.`);
